#include "conformance/plans.h"

#include <memory>
#include <utility>

#include "common/base/catching.h"
#include "common/base/status.h"
#include "conformance/building.h"

namespace litegpu::conformance {

CasePlan PlanCase(const std::string& text, uint64_t seed, DeviceEngine& engine,
                  const ReportDetail& detail) {
  absl::StatusOr<PlanReport> report = Catching([&]() -> absl::StatusOr<PlanReport> {
    ASSIGN_OR_RETURN(const Case test, Case::Parse(text, seed));
    if (test.Has("invalid")) return PlanReport();
    ASSIGN_OR_RETURN(const Stage stage, test.Lower(engine.device().limits.int64));
    std::string forced;
    ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable,
                     BuildAsAsked(test, Optimized(test, stage.graph, engine), engine, forced));
    return executable->Report(detail);
  });
  if (report.ok()) return {.outcome = {}, .steps = std::move(report->steps)};
  return {{absl::IsUnimplemented(report.status()) ? Outcome::kUnsupported : Outcome::kFailed,
           std::string(report.status().message())}};
}

}  // namespace litegpu::conformance
