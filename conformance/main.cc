// litegpu-conformance: which ops are right on this device?
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "common/base/catching.h"
#include "common/base/status.h"
#include "common/device/planning_device.h"
#include "common/os/process.h"
#include "conformance/checking.h"
#include "conformance/comparison.h"
#include "conformance/flags.h"
#include "conformance/plans.h"
#include "conformance/reports.h"
#include "conformance/selection.h"
#include "delegate/backends/devices.h"
#include "litegpu/litegpu.h"

namespace litegpu::conformance {
namespace {

constexpr const char* kUsage = R"(Usage: litegpu-conformance [FLAG...]
  --backend auto|vulkan|opencl
  --device NAME     gpu, any (the default), an index or part of a name
  --quick           one case for each op of each grid
  --filter TEXT     only the cases that contain TEXT, in any letter case
  --every N         only every Nth of those
  --first K         starting from the Kth, counted from 0
  --case TEXT       this case alone
  --cases FILE      these cases, one a line
  --seed N          for the inputs, the quick set and the random graphs
  --profile NAME    use the kernels of that GPU; also --class NAME
  --minimum-limits  use no more of the device than Vulkan guarantees
  --jobs N          worker processes (one a core, up to 16)
  --timeout N       seconds after which a case counts as hung (30 on a discrete
                    GPU, 60 on an integrated one, 300 on a CPU)
  --deadline N      stop after N seconds, with the results so far, as on SIGTERM
  --json FILE, --junit FILE   write the results
These check no device:
  --compare OLD.json NEW.json   print what changed between two results
  --version
  --list            print the cases; --export prints them as JSON
  --plan            print each case's dispatches as JSON; --sources adds their text
  --target NAME     as --plan, for that GPU itself, with no device
  --time            as --plan, with each dispatch's best time of ten on the device
The exit status is 1 if a case failed (with --compare, newly), and 2 if none ran.
)";

absl::StatusOr<Options> OptionsOf(const Flags& flags) {
  std::vector<std::pair<std::string, std::string>> given = {
      {"backend", flags.Text("backend", "auto")},
      {"device", flags.Text("device", "any")},
      {"defaults", flags.Text("profile", "auto")}};
  if (flags.Has("target")) given.emplace_back("target", flags.Text("target"));
  return ParseOptions(given);
}

absl::StatusOr<std::shared_ptr<DeviceEngine>> OpenEngine(const Flags& flags,
                                                         const Options& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenDevice(options));
  DeviceInfo info = PlannedInfo(device->info(), options);
  if (flags.Has("minimum-limits")) {
    info.limits = {};
    // A driver that has failed this check fails it with any limits.
    info.features = {.branched_barriers = info.features.branched_barriers};
  }
  if (flags.Has("plan") && !flags.Has("time")) {
    info.quirks.compiles_at_launch = false;  // Nothing can be launched.
    device = MakePlanningDevice(info);
  }
  return std::make_shared<DeviceEngine>(std::move(device), DeviceEngine::Settings{{info}});
}

absl::Status List(const std::vector<Entry>& entries, uint64_t seed, bool as_json) {
  for (const Entry& entry : entries) {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(entry.text, seed));
    absl::PrintF("%s", as_json ? Export(entry, test) : entry.text + "\n");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> PrintPlans(const std::vector<Entry>& entries, uint64_t seed, const Flags& flags,
                               const Options& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<DeviceEngine> engine, OpenEngine(flags, options));
  const ReportDetail detail = {.times = flags.Has("time"), .sources = flags.Has("sources")};
  bool passed = true;
  for (const Entry& entry : entries) {
    const CasePlan plan = PlanCase(entry.text, seed, *engine, detail);
    passed &= plan.outcome.verdict != Outcome::kFailed;
    absl::PrintF("%s", PlanJson(entry, plan, engine->device(), detail));
    std::fflush(stdout);
  }
  return passed ? 0 : 1;
}

absl::StatusOr<int> PrintComparison(const Flags& flags) {
  ASSIGN_OR_RETURN(const Comparison comparison,
                   CompareResults(flags.Text("compare"), flags.operand()));
  absl::PrintF("%s", comparison.text);
  return comparison.new_failures > 0 ? 1 : 0;
}

// Gives the exit status.
absl::StatusOr<int> Main(int count, char** words) {
  ASSIGN_OR_RETURN(const Flags flags, Flags::Parse(os::Arguments(count, words)));
  if (flags.Has("help") || flags.Has("version")) {
    absl::PrintF("%s", flags.Has("help") ? kUsage : "litegpu " LITEGPU_VERSION "\n");
    return 0;
  }
  if (flags.Has("compare")) return PrintComparison(flags);
  ASSIGN_OR_RETURN(const Options options, OptionsOf(flags));
  ASSIGN_OR_RETURN(const uint32_t seed, flags.Number("seed", 0, 0));
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, Select(flags, seed));
  if (entries.empty()) return Invalid("no case matches");
  if (flags.Has("list") || flags.Has("export")) {
    RETURN_IF_ERROR(List(entries, seed, flags.Has("export")));
    return 0;
  }
  if (flags.Has("plan") || flags.Has("target") || flags.Has("time"))
    return PrintPlans(entries, seed, flags, options);
  return CheckCases(entries, seed, flags, [&] { return OpenEngine(flags, options); });
}

}  // namespace

}  // namespace litegpu::conformance

int main(int count, char** words) {
  const absl::StatusOr<int> status =
      litegpu::Catching([&] { return litegpu::conformance::Main(count, words); });
  if (status.ok()) return *status;
  absl::FPrintF(stderr, "litegpu-conformance: %s\n", status.status().message());
  return 2;
}
