#include "delegate/lowering/activation.h"

#include <cmath>
#include <limits>
#include <string>

#include "common/builder/ops/elementwise.h"

namespace litegpu {

absl::StatusOr<Bounds> ActivationBounds(absl::string_view activation) {
  constexpr float kOpen = std::numeric_limits<float>::infinity();
  if (activation == "NONE") return Bounds{-kOpen, kOpen};
  if (activation == "RELU") return Bounds{0, kOpen};
  if (activation == "RELU6") return Bounds{0, 6};
  if (activation == "RELU_N1_TO_1") return Bounds{-1, 1};
  if (activation == "RELU_0_TO_1") return Bounds{0, 1};
  return Unsupported("the fused activation ", activation,
                     " is not supported; NONE, RELU, RELU6 and RELU_N1_TO_1 are");
}

Tensor ClampTo(const Tensor& x, const Bounds& bounds) {
  const Tensor raised = std::isinf(bounds.low) ? x : Max(x, bounds.low);
  return std::isinf(bounds.high) ? raised : Min(raised, bounds.high);
}

Tensor Activate(const NodeContext& node, const Tensor& x) {
  const absl::StatusOr<Bounds> bounds = ActivationBounds(node.Text("activation", "NONE"));
  return node.builder().Check(bounds.status()) ? ClampTo(x, *bounds) : x;
}

Tensor ActivateRecurrent(const NodeContext& node, const Tensor& x) {
  const std::string activation = node.Text("activation", "NONE");
  if (activation == "TANH") return Apply(Opcode::kTanh, x);
  if (activation == "SIGMOID") return Apply(Opcode::kLogistic, x);
  return Activate(node, x);
}

}  // namespace litegpu
