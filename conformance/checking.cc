#include "conformance/checking.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/catching.h"
#include "common/base/status.h"
#include "common/os/os.h"
#include "common/os/process.h"
#include "conformance/provenance.h"
#include "conformance/random_graph.h"
#include "conformance/reports.h"
#include "conformance/selection.h"
#include "conformance/supervisor.h"

namespace litegpu::conformance {
namespace {

// Each worker's context takes some of the device's memory.
constexpr int kMostDefaultJobs = 16;

// An integrated GPU may sit beside a slow CPU, which compiles and runs the reference.
std::chrono::seconds DefaultTimeout(const DeviceInfo& device) {
  if (device.software()) return std::chrono::seconds(300);
  return std::chrono::seconds(device.kind == DeviceInfo::Kind::kDiscrete ? 30 : 60);
}

Outcome RunText(const std::string& text, uint64_t seed, DeviceEngine& engine) {
  const absl::StatusOr<Outcome> outcome = Catching([&]() -> absl::StatusOr<Outcome> {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(text, seed));
    return RunCase(test, engine);
  });
  return outcome.value_or(Outcome{Outcome::kFailed, std::string(outcome.status().message())});
}

Outcome RunAndShrink(const std::string& text, uint64_t seed, DeviceEngine& engine,
                     std::chrono::milliseconds timeout) {
  // A wrong answer must not turn into a hang.
  const Clock::time_point enough = Clock::now() + timeout / 2;
  Outcome outcome = RunText(text, seed, engine);
  if (outcome.verdict == Outcome::kFailed && absl::EndsWith(text, "@random")) {
    const auto fails = [&](const std::string& shorter) {
      return Clock::now() < enough && RunText(shorter, seed, engine).verdict == Outcome::kFailed;
    };
    absl::StrAppend(&outcome.message, "; it shrinks to --case ", os::Quoted(Shrink(text, fails)));
  }
  return outcome;
}

void ShowProgress(const std::vector<Result>& results, size_t total) {
  const Result& last = results.back();
  const bool terminal = os::IsTerminal(stderr);
  if (last.outcome.verdict == Outcome::kFailed)
    absl::PrintF("%sFAILED: %s\n  %s\n", terminal ? "\n" : "", last.outcome.message, last.command);
  std::fflush(stdout);
  if (terminal || results.size() % 100 == 0 || results.size() == total) {
    absl::FPrintF(stderr, "%d of %d cases, %d failed%s", results.size(), total,
                  Count(results, Outcome::kFailed),
                  terminal && results.size() < total ? "\r" : "\n");
  }
}

absl::Status CannotWrite(const std::string& path) {
  return Invalid("cannot write '", absl::CHexEscape(path), "'");
}

// So that a mistyped folder does not cost a whole run.
absl::Status CheckWritable(const Flags& flags, const std::string& flag) {
  const std::filesystem::path path = flags.Text(flag);
  const std::filesystem::path target = exists(path) ? path : "." / path.parent_path();
  if (!flags.Has(flag) || os::IsWritable(target)) return absl::OkStatus();
  return CannotWrite(path.string());
}

absl::Status Write(const Flags& flags, const std::string& flag, const std::string& text) {
  if (!flags.Has(flag) || std::ofstream(std::filesystem::path(flags.Text(flag)))
                              << text << std::flush)
    return absl::OkStatus();
  return CannotWrite(flags.Text(flag));
}

Coverage CoverageOf(std::span<const Result> results, size_t selected, uint64_t seed) {
  const std::vector<Entry> full_set = Catalog(seed);
  std::multiset<absl::string_view> left;
  for (const Entry& entry : full_set) left.insert(entry.text);
  for (const Result& result : results) left.extract(result.entry.text);
  return {.selected = selected,
          .full_set = full_set.size(),
          .ran_of_full_set = full_set.size() - left.size()};
}

absl::StatusOr<int> ExitStatus(std::span<const Result> results, const Ending& ending) {
  if (ending.signal != 0) return 128 + ending.signal;
  if (results.empty()) return Invalid("no case ended before ", ending.cut_short);
  if (Count(results, Outcome::kUnsupported) == std::ssize(results))
    return Invalid("the device supports none of these cases");
  return Count(results, Outcome::kFailed) > 0 || ending.device_lost ? 1 : 0;
}

}  // namespace

absl::StatusOr<int> CheckCases(std::span<const Entry> entries, uint64_t seed, const Flags& flags,
                               const EngineOpener& open) {
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const uint32_t jobs,
                   flags.Number("jobs", 1, std::min(os::UsableCores(), kMostDefaultJobs)));
  ASSIGN_OR_RETURN(const uint32_t timeout, flags.Number("timeout", 1, 0));
  ASSIGN_OR_RETURN(const uint32_t deadline, flags.Number("deadline", 1, UINT32_MAX));
  for (const char* flag : {"json", "junit"}) RETURN_IF_ERROR(CheckWritable(flags, flag));

  const std::vector<size_t> order = RunOrder(entries, seed);
  const Setup setup = [&](OpenedDevice& device) -> absl::StatusOr<CaseRunner> {
    ASSIGN_OR_RETURN(const std::shared_ptr<DeviceEngine> engine, open());
    const DeviceInfo& real = engine->driver()->info();
    device.timeout = timeout > 0 ? std::chrono::seconds(timeout) : DefaultTimeout(real);
    Json description = {{"device", Describe(engine->device())}, {"device_info", DeviceJson(real)}};
    if (Json planned = DeviceJson(engine->device()); planned != description["device_info"])
      description["planned_for"] = std::move(planned);
    description["timeout"] = device.timeout.count();
    device.description = JsonText(description);
    return CaseRunner([&, engine, limit = device.timeout](size_t index) {
      return RunAndShrink(entries[order[index]].text, seed, *engine, limit);
    });
  };
  RunReport run = {.facts = Provenance(flags, seed)};
  const auto report = [&](size_t index, const Outcome& outcome, double seconds) {
    const Entry& entry = entries[order[index]];
    run.results.push_back({entry, outcome, flags.ToRepeat(entry.text), order[index], seconds});
    ShowProgress(run.results, entries.size());
  };
  Supervisor supervisor({.cases = entries.size(),
                         .setup = setup,
                         .report = report,
                         .workers = jobs,
                         .deadline = start + std::chrono::seconds(deadline)});
  ASSIGN_OR_RETURN(const Ending ending, supervisor.Run());

  std::ranges::sort(run.results, {}, &Result::position);
  run.facts.update(Json::parse(ending.device));
  run.jobs = ending.workers;
  run.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  run.coverage = CoverageOf(run.results, entries.size(), seed);
  run.coverage.cut_short = ending.cut_short;
  for (const size_t index : ending.unfinished)
    run.coverage.unfinished.push_back(entries[order[index]].text);
  // The files come first, as standard output may be a pipe that nobody reads any more.
  absl::Status written = Write(flags, "json", ResultJson(run));
  written.Update(Write(flags, "junit", JUnit(run)));
  absl::PrintF("\n%s\n%s", Table(run.results), Summary(run));
  std::fflush(stdout);
  RETURN_IF_ERROR(written);
  return ExitStatus(run.results, ending);
}

}  // namespace litegpu::conformance
