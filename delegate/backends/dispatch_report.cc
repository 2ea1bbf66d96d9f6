#include "delegate/backends/dispatch_report.h"

namespace litegpu {

Json DispatchJson(const PlanReport::Step& step, const ReportDetail& detail) {
  Json json = {{"kernel", step.kernel},
               {"choice", step.choice},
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
               {"submission", step.submission},
               {"planned_seconds", step.planned_seconds}};
  if (detail.times) json["seconds"] = step.seconds;
  if (detail.sources) json["source"] = step.source;
  return json;
}

}  // namespace litegpu
