#include "delegate/backends/device_report.h"

#include "litegpu/litegpu.h"
#include "vulkan/backend.h"

namespace litegpu {

namespace {

Json FeaturesJson(const Features& features) {
  Json shapes = Json::array();
  for (const MatrixShape& shape : features.matrix_shapes) {
    const bool half = shape.types == MatrixShape::Types::kHalfIntoFloat;
    shapes.push_back({{"rows", shape.rows},
                      {"cols", shape.cols},
                      {"depth", shape.depth},
                      {"types", half ? "half" : "int8"}});
  }
  return {{"half_arithmetic", features.half_arithmetic},
          {"integer_dot", features.integer_dot},
          {"fast_integer_dot", features.fast_integer_dot},
          {"subgroup_arithmetic", features.subgroup_arithmetic},
          {"subgroup_size", features.subgroup_size},
          {"full_subgroups", features.full_subgroups},
          {"matrix_shapes", shapes},
          {"most_texels", features.most_texels},
          {"narrow_stores", features.narrow_stores},
          {"command_buffers", features.command_buffers},
          {"compute_queue", features.compute_queue},
          {"branched_barriers", features.branched_barriers}};
}

Json LimitsJson(const Limits& limits) {
  return {{"group_size", limits.group_size},
          {"groups", limits.groups},
          {"shared_bytes", limits.shared_bytes},
          {"bindings", limits.bindings},
          {"sizes", limits.sizes},
          {"binding_bytes", limits.binding_bytes},
          {"buffer_bytes", limits.buffer_bytes},
          {"alignment", limits.alignment},
          {"int64", limits.int64}};
}

}  // namespace

Json DeviceJson(const DeviceInfo& device) {
  return {{"name", device.name},
          {"backend", Name(device.api)},
          {"vendor_id", device.vendor_id},
          {"device_id", device.device_id},
          {"driver", device.driver},
          {"kind", Name(device.kind)},
          {"unified_memory", device.unified_memory},
          {"class", Name(device.device_class)},
          {"profile", device.profile.empty() ? Json() : Json(device.profile)},
          {"cores", device.traits.cores},
          {"flops_per_second", device.traits.flops_per_second},
          {"int64", device.limits.int64},
          {"largest_tensor_bytes", device.limits.binding_bytes},
          {"features", FeaturesJson(device.features)},
          {"limits", LimitsJson(device.limits)}};
}

Json DispatchJson(const PlanReport::Step& step, const ReportDetail& detail) {
  const char* tuning = step.chosen_by == ChosenBy::kTuning      ? "tuned"
                       : step.chosen_by == ChosenBy::kBorrowing ? "borrowed"
                                                                : "default";
  Json json = {{"kernel", step.kernel},
               {"choice", step.choice},
               {"tuning", tuning},
               {"nodes", step.origins},
               {"flops", step.flops},
               {"bytes", step.bytes},
               {"groups", step.groups},
               {"group_size", step.group_size},
               {"needs",
                {{"half_arithmetic", step.needs.half_arithmetic},
                 {"integer_dot", step.needs.integer_dot},
                 {"subgroup_arithmetic", step.needs.subgroup_arithmetic},
                 {"full_subgroups", step.needs.full_subgroups},
                 {"matrices", step.needs.matrices}}},
               {"loop_multiply_adds", step.loop_multiply_adds},
               {"inner_trips", step.inner_trips},
               {"rounds", step.rounds},
               {"why_float32", step.why_float32},
               {"submission", step.submission},
               {"planned_seconds", step.planned_seconds}};
  if (detail.times) json["seconds"] = step.seconds;
  if (detail.sources) json["source"] = step.source;
  for (const PlanReport::Step& part : step.parts)
    json["parts"].push_back(DispatchJson(part, {.sources = detail.sources}));
  return json;
}

std::string DevicesJson(const DeviceList& list) {
  Json json = {{"version", LITEGPU_VERSION},
               {"devices", Json::array()},
               {"problems", list.problems},
               {"built_with_tensor_cores", vulkan::BuiltWithMatrices()}};
  for (const DeviceInfo& device : list.devices) json["devices"].push_back(DeviceJson(device));
  return JsonText(json);
}

}  // namespace litegpu
