#include "common/engine/plan_cache.h"

namespace litegpu {

bool PlanKey::HoldsFor(CallTensors& call) const {
  for (const auto& [tensor, sharer] : first_sharers) {
    if (call.FirstSharerOf(tensor) != sharer) return false;
  }
  for (const auto& [tensor, shape] : shapes) {
    if (call.ShapeOf(tensor) != shape) return false;
  }
  return std::ranges::all_of(values, [&](const auto& value) {
    return std::ranges::equal(call.BytesOf(value.first), value.second);
  });
}

}  // namespace litegpu
