#include "delegate/report.h"

#include "delegate/backends/device_report.h"
#include "litegpu/litegpu.h"

namespace litegpu {

namespace {

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const PartitionReport& report, const ReportDetail& detail) {
  const auto total = [&](int64_t PlanReport::* bytes) {
    int64_t sum = 0;
    for (const PlanReport& plan : report.stages) sum += plan.*bytes;
    return sum;
  };
  Json json = {{"fallback", TextOrNull(report.fallback_cause)},
               {"reason", TextOrNull(report.reason)},
               {"device", TextOrNull(report.device)},
               {"plans_made", report.plans_made},
               {"copied_in_bytes", total(&PlanReport::copied_in_bytes)},
               {"copied_out_bytes", total(&PlanReport::copied_out_bytes)},
               {"stages", Json::array()}};
  for (const PlanReport& plan : report.stages) {
    Json dispatches = Json::array();
    for (const PlanReport::Step& step : plan.steps)
      dispatches.push_back(DispatchJson(step, detail));
    json["stages"].push_back({{"arena_bytes", plan.arena_bytes},
                              {"peak_live_bytes", plan.peak_live_bytes},
                              {"weight_bytes", plan.weight_bytes},
                              {"copied_in_bytes", plan.copied_in_bytes},
                              {"copied_out_bytes", plan.copied_out_bytes},
                              {"dispatches", std::move(dispatches)}});
  }
  return json;
}

absl::StatusOr<Json> ToJson(const Placement& placement, const ReportDetail& detail) {
  Json json = {{"nodes", Json::array()}, {"partitions", Json::array()}};
  for (const auto& [index, op, partition, reason] : placement.nodes) {
    json["nodes"].push_back({{"index", index},
                             {"op", op},
                             {"partition", partition < 0 ? Json() : Json(partition)},
                             {"reason", partition < 0 ? Json(reason) : Json()}});
  }
  for (const std::weak_ptr<DelegateKernel>& weak : placement.partitions) {
    PartitionReport report;
    if (const std::shared_ptr<DelegateKernel> partition = weak.lock()) {
      ASSIGN_OR_RETURN(report, partition->Report(detail));
    }
    json["partitions"].push_back(ToJson(report, detail));
  }
  return json;
}

}  // namespace

absl::StatusOr<std::string> ReportJson(Delegate& delegate, const ReportDetail& detail) {
  const absl::StatusOr<Engine*> engine = delegate.session().engines()->Current();
  const ProgramCounts programs = engine.ok() ? (*engine)->program_counts() : ProgramCounts();
  Json json = {
      {"version", LITEGPU_VERSION},
      {"device", engine.ok() ? DeviceJson((*engine)->device()) : Json()},
      {"problem", engine.ok() ? Json() : Json(std::string(engine.status().message()))},
      {"shared_arena_bytes", engine.ok() ? (*engine)->shared_arena_bytes() : 0},
      {"uploaded_bytes", engine.ok() ? (*engine)->uploaded_bytes() : 0},
      {"programs_compiled", programs.compiled},
      {"programs_loaded", programs.loaded},
      {"resident_copied_in_bytes", delegate.session().engines()->traffic().to_device.load()},
      {"resident_copied_out_bytes", delegate.session().engines()->traffic().to_cpu.load()},
      {"unfinished_searches", engine.ok() ? (*engine)->unfinished_searches() : 0},
      {"too_busy_to_tune", engine.ok() && (*engine)->too_busy_to_tune()},
      {"subgraphs", Json::array()}};
  if (detail.peaks && engine.ok()) {
    ASSIGN_OR_RETURN(const DevicePeaks peaks, (*engine)->MeasurePeaks());
    json["peaks"] = {{"flops_per_second", peaks.flops_per_second},
                     {"bytes_per_second", peaks.bytes_per_second}};
  }
  for (const Placement& placement : delegate.placements()) {
    ASSIGN_OR_RETURN(json["subgraphs"].emplace_back(), ToJson(placement, detail));
  }
  return JsonText(json);
}

}  // namespace litegpu
