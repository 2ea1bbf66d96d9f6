#include "delegate/lowering/activation.h"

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

Tensor ActivateRecurrent(Activation activation, const Tensor& x) {
  if (activation == Activation::kTanh) return Apply(Opcode::kTanh, x);
  if (activation == Activation::kSigmoid) return Apply(Opcode::kLogistic, x);
  return Activate(activation, x);
}

}  // namespace litegpu
