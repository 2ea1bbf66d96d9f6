// Mathematical functions of one tensor.

#include <algorithm>
#include <cmath>

#include "common/quantization/functions.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

using enum Opcode;

template <Opcode kOpcode>
absl::Status LowerUnary(NodeContext& node) {
  return node.Set(Apply(kOpcode, node.In(0)));
}

absl::Status LowerAbs(NodeContext& node) {
  if (!FixedPointNode::Applies(node)) return LowerUnary<kAbs>(node);
  const FixedPointNode fixed(node);
  return fixed.Finish(Rescale(Apply(kAbs, fixed.Centered(0)), fixed.Factor()));
}

absl::Status LowerSign(NodeContext& node) {
  const Tensor x = node.In(0);
  return node.Set(Select(Less(0, x), 1, Select(Less(x, 0), -1, Select(Equal(x, 0), 0, x))));
}

absl::Status LowerExp(NodeContext& node) {
  if (!FixedPointNode::Applies(node)) return LowerUnary<kExp>(node);
  return FixedPointNode(node).FinishByTable([](float x) { return std::exp(x); });
}

absl::Status LowerLog(NodeContext& node) {
  if (!FixedPointNode::Applies(node)) return LowerUnary<kLog>(node);
  const FixedPointNode fixed(node);
  const float least = static_cast<float>(Lowest(node.OutputType()).real - fixed.OutputZeroPoint()) *
                      fixed.OutputScale();
  return fixed.FinishByTable([&](float x) { return x > 0 ? std::log(x) : least; });
}

// As on the CPU, a negative quantised number fails the inference.
void RequireNoNegatives(const NodeContext& node, absl::string_view message) {
  node.builder().RequireRange(node.Raw(0), static_cast<int64_t>(FixedPointNode(node).ZeroPoint(0)),
                              {INT64_MAX}, message);
}

// The host truncates here, and rounds everywhere else.
absl::Status LowerSqrt(NodeContext& node) {
  if (!FixedPointNode::Applies(node)) return LowerUnary<kSqrt>(node);
  RequireNoNegatives(node, "Sqrt is only defined for non-negative values");
  const FixedPointNode fixed(node);
  const float scale = fixed.Scale(0);
  const float output_scale = fixed.OutputScale();
  const double zero_point = fixed.ZeroPoint(0);
  const double output_zero_point = fixed.OutputZeroPoint();
  return node.Set(LookUp(node.Raw(0), node.OutputType(), [&](int64_t stored) {
    const auto steps = static_cast<float>(std::max(static_cast<double>(stored) - zero_point, 0.0));
    const double root = std::trunc(std::sqrt(scale * steps) / output_scale);
    return static_cast<int64_t>(std::min<double>(root + output_zero_point, INT32_MAX));
  }));
}

absl::Status LowerRsqrt(NodeContext& node) {
  if (!FixedPointNode::Applies(node)) return LowerUnary<kRsqrt>(node);
  RequireNoNegatives(node, "Rsqrt is only defined for positive values");
  const FixedPointNode fixed(node);
  if (fixed.IsShort()) {
    const float largest = INT16_MAX * fixed.OutputScale();
    return fixed.FinishByTable([&](float x) { return x > 0 ? 1 / std::sqrt(x) : largest; });
  }
  // All of this is on 256 constants, so it folds into a table.
  constexpr int kFraction = 20;
  const Tensor stored = node.Raw(0);
  const Tensor steps =
      Max(Positions(node.builder(), 256) + (Lowest(stored.type).real - fixed.ZeroPoint(0)), 0);
  const Multipliers inverse = InverseSqrt(steps);
  const Tensor fine =
      Rescale(node.builder().Integers({1}), {inverse.mantissa, inverse.exponent + kFraction});
  const double factor = 1.0 / (std::sqrt(fixed.Scale(0)) * fixed.OutputScale());
  const Tensor results = Rescale(fine, std::ldexp(factor, -kFraction)) + fixed.OutputZeroPoint();
  return node.Set(LookUp(fixed.Saturate(Select(Equal(steps, 0), INT32_MAX, results)), stored));
}

}  // namespace

OpList UnaryOps() {
  return Elementwise({
      {.op = builtin::kAbs,
       .max_version = 5,
       .types = kNumbers,
       .lower = LowerAbs,
       .flex = {"FlexAbs"}},
      {.op = builtin::kNeg, .types = kNumbers, .lower = LowerUnary<kNeg>, .flex = {"FlexNeg"}},
      {.op = builtin::kSign,
       .max_version = 2,
       .types = kFloats | kIntegers,
       .lower = LowerSign,
       .flex = {"FlexSign"}},
      {.op = builtin::kFloor, .types = kFloats, .lower = LowerUnary<kFloor>, .flex = {"FlexFloor"}},
      {.op = builtin::kCeil, .types = kFloats, .lower = LowerUnary<kCeil>, .flex = {"FlexCeil"}},
      {.op = builtin::kRound,
       .types = kFloats,
       .lower = LowerUnary<kRoundEven>,
       .flex = {"FlexRint", "FlexRound"}},
      {.op = builtin::kSqrt,
       .max_version = 2,
       .types = kReals,
       .lower = LowerSqrt,
       .propagate = PropagateChecked,
       .flex = {"FlexSqrt"}},
      {.op = builtin::kRsqrt,
       .max_version = 3,
       .types = kReals,
       .lower = LowerRsqrt,
       .propagate = PropagateChecked,
       .flex = {"FlexRsqrt"}},
      {.op = builtin::kSquare,
       .types = kFloats,
       .lower = [](NodeContext& node) { return node.Set(Square(node.In(0))); },
       .flex = {"FlexSquare"}},
      {.op = builtin::kExp,
       .max_version = 2,
       .types = kReals,
       .lower = LowerExp,
       .flex = {"FlexExp"}},
      {.op = builtin::kLog,
       .max_version = 2,
       .types = kReals,
       .lower = LowerLog,
       .flex = {"FlexLog"}},
      {.op = builtin::kSin,
       .max_version = 2,
       .types = kReals,
       .lower = LowerUnary<kSin>,
       .flex = {"FlexSin"}},
      {.op = builtin::kCos,
       .max_version = 2,
       .types = kReals,
       .lower = LowerUnary<kCos>,
       .flex = {"FlexCos"}},
  });
}

}  // namespace litegpu
