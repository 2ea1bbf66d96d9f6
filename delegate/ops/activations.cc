#include <algorithm>
#include <cmath>
#include <numbers>

#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum Opcode;

struct LeakyReluOptions {
  float alpha = 0.2F;
  LITEGPU_FIELDS(alpha)
};

struct GeluOptions {
  bool approximate = false;
  LITEGPU_FIELDS(approximate)
};

absl::Status LowerRelu(NodeContext& node, const Bounds& bounds) {
  if (!FixedPointNode::Applies(node)) return node.Set(ClampTo(node.In(0), bounds));
  const FixedPointNode fixed(node);
  const Tensor stored = Rescale(fixed.Centered(0), fixed.Factor()) + fixed.OutputZeroPoint();
  return node.Set(fixed.Saturate(stored, bounds));
}

absl::Status LowerLeakyRelu(NodeContext& node, const LeakyReluOptions& options) {
  const auto alpha = options.alpha;
  if (!FixedPointNode::Applies(node)) {
    const Tensor x = node.In(0);
    return node.Set(Select(Less(0, x), x, x * alpha));
  }
  const FixedPointNode fixed(node);
  const Tensor x = fixed.Centered(0);
  return fixed.Finish(
      Select(Less(x, 0), Rescale(x, fixed.Factor(alpha)), Rescale(x, fixed.Factor())));
}

absl::Status LowerPrelu(NodeContext& node) {
  if (!FixedPointNode::Applies(node, 2)) {
    const Tensor x = node.In(0);
    return node.Set(Select(LessEqual(0, x), x, x * node.In(1)));
  }
  const FixedPointNode fixed(node);
  const Tensor x = fixed.Centered(0);
  return fixed.Finish(Select(Less(x, 0),
                             Rescale(x * fixed.Centered(1), fixed.Factor(fixed.Scale(1))),
                             Rescale(x, fixed.Factor())));
}

// LiteRT computes this one in 16 bits, with 15 after the point.
absl::Status LowerFixedPointHardSwish(NodeContext& node) {
  const FixedPointNode fixed(node);
  const float fine_scale = fixed.Scale(0) / 128;
  const Multiplier to_output = Multiplier::Of(fine_scale / fixed.OutputScale());
  const Multiplier to_gate = Multiplier::Of(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0)
    return Unsupported("the output's scale is below 1/128 of the input's");
  const auto times = [](const Tensor& x, const Multiplier& multiplier) {
    return Apply(kShiftRight, x * static_cast<double>(multiplier.ShortMantissa()) + (1 << 14), 15);
  };
  const auto doubled = [](const Tensor& x, int times) {
    return Clamp(x * (1 << std::min(times, 15)), INT16_MIN, INT16_MAX);
  };

  const Tensor fine = fixed.Centered(0) * 128;
  const Tensor centered_gate = to_gate.exponent > 0
                                   ? doubled(times(doubled(fine, to_gate.exponent - 1), to_gate), 1)
                                   : RoundingShift(times(fine, to_gate), -to_gate.exponent);
  const Tensor gate = Apply(kShiftRight, centered_gate + (1 << 15), 1);
  return fixed.Finish(
      RoundingShift(gate * times(fine, to_output) / (1 << 15), -to_output.exponent));
}

absl::Status LowerHardSwish(NodeContext& node) {
  if (FixedPointNode::Applies(node) && !FixedPointNode(node).IsShort())
    return LowerFixedPointHardSwish(node);
  const Tensor x = node.In(0);
  return node.Set(x * Clamp(x + 3, 0, 6) * (1.0 / 6));
}

absl::Status LowerElu(NodeContext& node) {
  if (FixedPointNode::Applies(node))
    return FixedPointNode(node).FinishByTable([](float x) { return x < 0 ? std::expm1(x) : x; });
  const Tensor x = node.In(0);
  return node.Set(Select(Less(x, 0), Apply(kExpm1, x), x));
}

float Gelu(float x) { return 0.5F * x * std::erfc(x * -std::sqrt(0.5F)); }

float ApproximateGelu(float x) {
  const auto factor = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return 0.5F * x * (1 + std::tanh(factor * (x + 0.044715F * x * x * x)));
}

absl::Status LowerGelu(NodeContext& node, const GeluOptions& options) {
  if (FixedPointNode::Applies(node))
    return FixedPointNode(node).FinishByTable(options.approximate ? ApproximateGelu : Gelu);
  return node.Set(GeluOf(node.In(0), options.approximate));
}

template <Sigmoid kKind>
absl::Status LowerSigmoid(NodeContext& node) {
  if (!FixedPointNode::Applies(node))
    return node.Set(Apply(kKind == Sigmoid::kTanh ? kTanh : kLogistic, node.In(0)));
  const FixedPointNode fixed(node);
  if (fixed.IsShort() && fixed.ZeroPoint(0) == 0 && PowerOfTwo(fixed.OutputScale()) == -15)
    return fixed.Finish(ShortSigmoid(kKind, node.Raw(0), fixed.Scale(0)));
  return fixed.FinishByTable(
      [](float x) { return kKind == Sigmoid::kTanh ? std::tanh(x) : 1 / (1 + std::exp(-x)); });
}

}  // namespace

OpList ActivationOps() {
  return Elementwise({
      {.op = builtin::kRelu,
       .max_version = 3,
       .types = kReals,
       .lower = [](NodeContext& node) { return LowerRelu(node, {.low = 0}); },
       .flex = {"FlexRelu"}},
      {.op = builtin::kRelu6,
       .max_version = 3,
       .types = kReals,
       .lower = [](NodeContext& node) { return LowerRelu(node, {.low = 0, .high = 6}); },
       .flex = {"FlexRelu6"}},
      {.op = builtin::kReluN1To1,
       .types = kReals,
       .lower = [](NodeContext& node) { return LowerRelu(node, {.low = -1, .high = 1}); }},
      {.op = builtin::kRelu0To1,
       .types = kReals,
       .lower = [](NodeContext& node) { return LowerRelu(node, {.low = 0, .high = 1}); }},
      {.op = builtin::kLeakyRelu,
       .max_version = 2,
       .types = kReals,
       .lower = LowerLeakyRelu,
       .flex = {"FlexLeakyRelu"}},
      {.op = builtin::kPrelu, .types = kReals, .lower = LowerPrelu},
      {.op = builtin::kHardSwish, .types = kReals, .lower = LowerHardSwish},
      {.op = builtin::kElu, .types = kReals, .lower = LowerElu, .flex = {"FlexElu"}},
      {.op = builtin::kGelu, .max_version = 3, .types = kReals, .lower = LowerGelu},
      {.op = builtin::kTanh,
       .max_version = 3,
       .types = kReals,
       .lower = LowerSigmoid<Sigmoid::kTanh>,
       .flex = {"FlexTanh"}},
      {.op = builtin::kLogistic,
       .max_version = 3,
       .types = kReals,
       .lower = LowerSigmoid<Sigmoid::kLogistic>,
       .flex = {"FlexSigmoid"}},
  });
}

}  // namespace litegpu
