#include "delegate/report.h"

#include "core/device_report.h"
#include "core/dispatch_report.h"

namespace litegpu {

namespace {

Json ToJson(const PartitionReport& report, const ReportDetail& detail) {
  Json json = {{"fallback", report.fallback_cause.empty() ? Json() : Json(report.fallback_cause)},
               {"plans_made", report.plans_made},
               {"stages", Json::array()}};
  for (const PlanReport& plan : report.stages) {
    Json dispatches = Json::array();
    for (const PlanReport::Step& step : plan.steps)
      dispatches.push_back(DispatchJson(step, detail));
    json["stages"].push_back({{"arena_bytes", plan.arena_bytes},
                              {"peak_live_bytes", plan.peak_live_bytes},
                              {"weight_bytes", plan.weight_bytes},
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
  for (const std::weak_ptr<Partition>& weak : placement.partitions) {
    PartitionReport report;
    if (const std::shared_ptr<Partition> partition = weak.lock()) {
      ASSIGN_OR_RETURN(report, partition->Report(detail));
    }
    json["partitions"].push_back(ToJson(report, detail));
  }
  return json;
}

}  // namespace

absl::StatusOr<std::string> ReportJson(Delegate& delegate, const ReportDetail& detail) {
  const absl::Status usable = delegate.session().Usable();
  Engine* engine = delegate.session().engine();
  Json json = {{"device", usable.ok() ? DeviceJson(engine->device()) : Json()},
               {"problem", usable.ok() ? Json() : Json(std::string(usable.message()))},
               {"uploaded_bytes", usable.ok() ? engine->uploaded_bytes() : 0},
               {"subgraphs", Json::array()}};
  if (detail.peaks && usable.ok()) {
    ASSIGN_OR_RETURN(const DevicePeaks peaks, engine->MeasurePeaks());
    json["peaks"] = {{"flops_per_second", peaks.flops_per_second},
                     {"bytes_per_second", peaks.bytes_per_second}};
  }
  for (const Placement& placement : delegate.placements()) {
    ASSIGN_OR_RETURN(json["subgraphs"].emplace_back(), ToJson(placement, detail));
  }
  return JsonText(json);
}

}  // namespace litegpu
