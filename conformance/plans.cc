#include "conformance/plans.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "common/base/catching.h"
#include "common/base/status.h"
#include "conformance/building.h"

namespace litegpu::conformance {
namespace {

// The first runs are slow, while a driver compiles and a GPU raises its clock.
absl::StatusOr<PlanReport> BestOfRuns(Executable& executable, const ReportDetail& detail) {
  constexpr int kRuns = 10;
  ASSIGN_OR_RETURN(PlanReport best, executable.Report(detail));
  for (int run = 1; run < kRuns; ++run) {
    ASSIGN_OR_RETURN(const PlanReport next, executable.Report({.times = true}));
    for (size_t i = 0; i < best.steps.size(); ++i)
      best.steps[i].seconds = std::min(best.steps[i].seconds, next.steps[i].seconds);
  }
  return best;
}

}  // namespace

CasePlan PlanCase(const std::string& text, uint64_t seed, DeviceEngine& engine,
                  const ReportDetail& detail) {
  absl::StatusOr<PlanReport> report = Catching([&]() -> absl::StatusOr<PlanReport> {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(text, seed));
    if (test.Has("invalid")) return PlanReport();
    ASSIGN_OR_RETURN(const Stage stage, test.Lower(engine.device().limits.int64));
    std::string forced;
    ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable,
                     BuildAsAsked(test, Optimized(test, stage.graph, engine), engine, forced));
    return detail.times ? BestOfRuns(*executable, detail) : executable->Report(detail);
  });
  if (report.ok()) return {.outcome = {}, .steps = std::move(report->steps)};
  return {{absl::IsUnimplemented(report.status()) ? Outcome::kUnsupported : Outcome::kFailed,
           std::string(report.status().message())}};
}

}  // namespace litegpu::conformance
