#include "delegate/lowering/activation.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"

namespace litegpu {

absl::StatusOr<Bounds> ActivationBounds(Activation activation) {
  if (activation == Activation::kNone) return Bounds();
  if (activation == Activation::kRelu) return Bounds{.low = 0};
  if (activation == Activation::kRelu6) return Bounds{.low = 0, .high = 6};
  if (activation == Activation::kReluN1To1) return Bounds{.low = -1, .high = 1};
  return Unsupported(
      "its fused activation is not supported; NONE, RELU, RELU6 and RELU_N1_TO_1 are");
}

Tensor ClampTo(const Tensor& x, const Bounds& bounds) {
  const Tensor raised = std::isinf(bounds.low) ? x : Max(x, bounds.low);
  return std::isinf(bounds.high) ? raised : Min(raised, bounds.high);
}

Tensor Activate(Activation activation, const Tensor& x) {
  const absl::StatusOr<Bounds> bounds = ActivationBounds(activation);
  return x.builder->Check(bounds.status()) ? ClampTo(x, *bounds) : x;
}

Tensor ActivateFinite(Activation activation, const Tensor& x, DataType type) {
  constexpr float kLargestHalf = 65504;
  if (!IsFloat(x.type)) return Activate(activation, x);
  const absl::StatusOr<Bounds> bounds = ActivationBounds(activation);
  if (!x.builder->Check(bounds.status())) return x;
  if (activation == Activation::kNone && type != DataType::kFloat16) return Finite(x);
  const float largest =
      type == DataType::kFloat16 ? kLargestHalf : std::numeric_limits<float>::max();
  return ClampTo(x, {std::max(bounds->low, -largest), std::min(bounds->high, largest)});
}

Tensor ActivateRecurrent(Activation activation, const Tensor& x) {
  if (activation == Activation::kTanh) return Apply(Opcode::kTanh, x);
  if (activation == Activation::kSigmoid) return Apply(Opcode::kLogistic, x);
  const absl::StatusOr<Bounds> bounds = ActivationBounds(activation);
  if (!x.builder->Check(bounds.status()) || activation == Activation::kNone) return x;
  // In this order, NaN becomes the lower bound.
  return Max(bounds->low, ClampTo(x, {.high = bounds->high}));
}

}  // namespace litegpu
