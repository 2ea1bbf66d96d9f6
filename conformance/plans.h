#ifndef LITEGPU_CONFORMANCE_PLANS_H_
#define LITEGPU_CONFORMANCE_PLANS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/runner.h"

namespace litegpu::conformance {

struct CasePlan {
  Outcome outcome;
  std::vector<PlanReport::Step> steps = {};
};

// Builds a case as RunCase does, and describes its dispatches in place of checking their results.
CasePlan PlanCase(const std::string& text, uint64_t seed, DeviceEngine& engine,
                  const ReportDetail& detail);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_PLANS_H_
