#ifndef LITEGPU_COMMON_GRAPH_PRECISION_POLICY_H_
#define LITEGPU_COMMON_GRAPH_PRECISION_POLICY_H_

// Float16, Winograd's convolution and skipping masked keys are shortcuts that hold only for
// ordinary values. A guard watches each on the device, and fails if it has not held.

#include <vector>

namespace litegpu {

// A number is in range if its magnitude is below this.
inline constexpr float kKnownRange = 0x1p16F;

struct GuardFailure {
  enum class Kind { kOverflow, kUnderflow, kWinograd, kOutOfRange };

  Kind kind;
  // The nodes that the guarded op does the work of.
  std::vector<int> origins;
};

// The shortcuts that plans must do without. It goes by nodes, so it holds for other shapes too.
class PrecisionPolicy {
 public:
  // Rules out the shortcut whose guard failed. No guard is left after five failures.
  void Deoptimize(const GuardFailure& failure);
  // For the ops with any of these origins.
  void RuleOutHalves(const std::vector<int>& origins);

  // Whether an op with these origins may store or sum in float16.
  bool AllowsHalves(const std::vector<int>& origins) const;
  bool allows_any_halves() const { return any_halves_; }
  bool allows_winograd() const { return winograd_; }
  bool allows_skipping() const { return skipping_; }

 private:
  std::vector<int> wide_nodes_;
  bool any_halves_ = true;
  bool winograd_ = true;
  bool skipping_ = true;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_PRECISION_POLICY_H_
