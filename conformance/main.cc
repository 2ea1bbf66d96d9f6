// litegpu-conformance: which ops are right on this device?
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/catching.h"
#include "common/base/status.h"
#include "common/device/planning_device.h"
#include "conformance/flags.h"
#include "conformance/plans.h"
#include "conformance/random_graph.h"
#include "conformance/reports.h"
#include "conformance/supervisor.h"
#include "core/devices.h"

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
  --timeout N       seconds after which a case counts as hung (300)
  --json FILE, --junit FILE   write the results
These check nothing:
  --list            print the cases; --export prints them as JSON
  --plan            print each case's dispatches as JSON; --sources adds their text
  --target NAME     as --plan, for that GPU itself, with no device
  --time            as --plan, with each dispatch's best time of ten on the device
The exit status is 1 if a case failed, and 2 if none ran.
)";

absl::StatusOr<std::vector<Entry>> ReadCases(const std::string& path) {
  std::ifstream file(path);
  std::vector<Entry> entries;
  for (std::string line; std::getline(file, line);) {
    absl::StripAsciiWhitespace(&line);
    if (!line.empty()) entries.push_back(EntryOf(line, true));
  }
  if (!file.eof()) return Invalid("cannot read '", absl::CHexEscape(path), "'");
  return entries;
}

absl::StatusOr<std::vector<Entry>> Select(const Flags& flags, uint64_t seed) {
  if (flags.Has("cases")) return ReadCases(flags.Text("cases"));
  if (flags.Has("case")) return std::vector{EntryOf(flags.Text("case"), true)};
  ASSIGN_OR_RETURN(const uint32_t every, flags.Number("every", 1, 1));
  ASSIGN_OR_RETURN(const uint32_t first, flags.Number("first", 0, 0));
  if (first >= every) return Invalid("--first must be less than --every");
  std::vector<Entry> entries = Catalog(seed);
  const std::string filter = absl::AsciiStrToLower(flags.Text("filter"));
  size_t position = 0;
  std::erase_if(entries, [&](const Entry& entry) {
    return (flags.Has("quick") && !entry.quick) ||
           !absl::StrContains(absl::AsciiStrToLower(entry.text), filter) ||
           position++ % every != first;
  });
  return entries;
}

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
    info.features = {};
  }
  if (flags.Has("plan") && !flags.Has("time")) {
    info.quirks.compiles_at_launch = false;  // Nothing can be launched.
    device = MakePlanningDevice(info);
  }
  return std::make_shared<DeviceEngine>(std::move(device), DeviceEngine::Settings{{info}});
}

Outcome RunText(const std::string& text, uint64_t seed, DeviceEngine& engine) {
  const absl::StatusOr<Outcome> outcome = Catching([&]() -> absl::StatusOr<Outcome> {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(text, seed));
    return RunCase(test, engine);
  });
  return outcome.value_or(Outcome{Outcome::kFailed, std::string(outcome.status().message())});
}

Outcome RunAndShrink(const std::string& text, uint64_t seed, DeviceEngine& engine) {
  Outcome outcome = RunText(text, seed, engine);
  if (outcome.verdict == Outcome::kFailed && absl::EndsWith(text, "@random")) {
    const auto fails = [&](const std::string& shorter) {
      return RunText(shorter, seed, engine).verdict == Outcome::kFailed;
    };
    absl::StrAppend(&outcome.message, "; it shrinks to --case ",
                    Flags::Quoted(Shrink(text, fails)));
  }
  return outcome;
}

absl::Status List(const std::vector<Entry>& entries, uint64_t seed, bool as_json) {
  for (const Entry& entry : entries) {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(entry.text, seed));
    absl::PrintF("%s", as_json ? Export(entry, test) : entry.text + "\n");
  }
  return absl::OkStatus();
}

// Whether no case failed to be planned.
absl::StatusOr<bool> PrintPlans(const std::vector<Entry>& entries, uint64_t seed,
                                const Flags& flags, const Options& options) {
  ASSIGN_OR_RETURN(const std::shared_ptr<DeviceEngine> engine, OpenEngine(flags, options));
  const ReportDetail detail = {.times = flags.Has("time"), .sources = flags.Has("sources")};
  bool passed = true;
  for (const Entry& entry : entries) {
    const CasePlan plan = PlanCase(entry.text, seed, *engine, detail);
    passed &= plan.outcome.verdict != Outcome::kFailed;
    absl::PrintF("%s", PlanJson(entry, plan, engine->device(), detail));
    std::fflush(stdout);
  }
  return passed;
}

void ShowProgress(const std::vector<Result>& results, size_t total) {
  const Result& last = results.back();
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (last.outcome.verdict == Outcome::kFailed)
    absl::PrintF("%sFAILED: %s\n  %s\n", terminal ? "\n" : "", last.outcome.message, last.command);
  std::fflush(stdout);
  if (terminal || results.size() % 100 == 0 || results.size() == total) {
    absl::FPrintF(stderr, "%d of %d cases, %d failed%s", results.size(), total,
                  Count(results, Outcome::kFailed),
                  terminal && results.size() < total ? "\r" : "\n");
  }
}

absl::Status Write(const Flags& flags, const std::string& flag, const std::string& text) {
  if (!flags.Has(flag) || std::ofstream(flags.Text(flag)) << text << std::flush)
    return absl::OkStatus();
  return Invalid("cannot write '", absl::CHexEscape(flags.Text(flag)), "'");
}

// Whether no case failed.
absl::StatusOr<bool> Main(int count, char** words) {
  ASSIGN_OR_RETURN(const Flags flags, Flags::Parse(count, words));
  if (flags.Has("help")) return std::fputs(kUsage, stdout) >= 0;
  ASSIGN_OR_RETURN(const Options options, OptionsOf(flags));
  ASSIGN_OR_RETURN(const uint32_t seed, flags.Number("seed", 0, 0));
  ASSIGN_OR_RETURN(const uint32_t timeout, flags.Number("timeout", 1, 300));
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, Select(flags, seed));
  if (entries.empty()) return Invalid("no case matches");
  if (flags.Has("list") || flags.Has("export")) {
    RETURN_IF_ERROR(List(entries, seed, flags.Has("export")));
    return true;
  }
  if (flags.Has("plan") || flags.Has("target") || flags.Has("time"))
    return PrintPlans(entries, seed, flags, options);

  const Setup setup = [&](std::string& device) -> absl::StatusOr<CaseRunner> {
    ASSIGN_OR_RETURN(const std::shared_ptr<DeviceEngine> engine, OpenEngine(flags, options));
    device = Describe(engine->device());
    return CaseRunner(
        [&, engine](size_t index) { return RunAndShrink(entries[index].text, seed, *engine); });
  };
  std::vector<Result> results;
  ASSIGN_OR_RETURN(
      const std::string device,
      Supervise(entries.size(), setup, std::chrono::seconds(timeout),
                [&](size_t index, const Outcome& outcome) {
                  results.push_back({entries[index], outcome,
                                     absl::StrCat(Flags::Quoted(words[0]), flags.ToRepeat(),
                                                  " --case ", Flags::Quoted(entries[index].text))});
                  ShowProgress(results, entries.size());
                }));
  absl::PrintF("\n%s\nDevice: %s\n", Table(results), device);
  RETURN_IF_ERROR(Write(flags, "json", Json(device, results)));
  RETURN_IF_ERROR(Write(flags, "junit", JUnit(device, results)));
  if (Count(results, Outcome::kUnsupported) == std::ssize(results))
    return Invalid("the device supports none of these cases");
  return Count(results, Outcome::kFailed) == 0;
}

}  // namespace

}  // namespace litegpu::conformance

int main(int count, char** words) {
  const absl::StatusOr<bool> passed =
      litegpu::Catching([&] { return litegpu::conformance::Main(count, words); });
  if (passed.ok()) return *passed ? 0 : 1;
  absl::FPrintF(stderr, "litegpu-conformance: %s\n", passed.status().message());
  return 2;
}
