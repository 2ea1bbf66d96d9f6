// Arithmetic on two or more tensors.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>

#include "common/quantization/functions.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum Opcode;

// Both inputs on one scale, with `headroom` more bits. `unit` is that scale,
// less those bits.
struct Aligned {
  Aligned(const FixedPointNode& fixed, int headroom)
      : unit(2 * std::max(fixed.Scale(0), fixed.Scale(1))),
        largest(int64_t{fixed.IsShort() ? UINT16_MAX : UINT8_MAX} << headroom),
        a(OnUnit(fixed, 0, headroom)),
        b(OnUnit(fixed, 1, headroom)) {}

  Tensor OnUnit(const FixedPointNode& fixed, int input, int headroom) const {
    const double factor = fixed.Scale(input) / unit;
    if (factor == 0.5) return Apply(kShiftLeft, fixed.Centered(input), headroom - 1);
    return RescaleBounded(Apply(kShiftLeft, fixed.Centered(input), headroom), {largest},
                          {Multiplier::Of(factor)});
  }

  double unit;
  // A bound on the size of an input with its headroom, and so of `a` and `b` together.
  int64_t largest;
  Tensor a;
  Tensor b;
};

// How many bits finer than the output's an input's scale is, if both are powers of two.
std::optional<int> FinerBits(const FixedPointNode& fixed, int input) {
  const std::optional<int> power = PowerOfTwo(fixed.Scale(input));
  const std::optional<int> output = PowerOfTwo(fixed.OutputScale());
  if (!power || !output || *power > *output) return std::nullopt;
  return std::min(*output - *power, 30);
}

template <Opcode kOpcode>
absl::Status LowerAddOrSub(NodeContext& node, const AddOptions& options) {
  if (!FixedPointNode::Applies(node, 2))
    return node.SetActivated(Apply(kOpcode, node.In(0), node.In(1)), options.activation);
  const FixedPointNode fixed(node);
  const std::optional<int> first = FinerBits(fixed, 0);
  const std::optional<int> second = FinerBits(fixed, 1);
  if (fixed.IsShort() && options.pot_scale_int16 && first && second &&
      std::min(*first, *second) == 0) {
    return fixed.Finish(Apply(kOpcode, RoundingShift(fixed.Centered(0), *first),
                              RoundingShift(fixed.Centered(1), *second)),
                        options.activation);
  }
  const int headroom = fixed.IsShort() ? 15 : 20;
  const Aligned inputs(fixed, headroom);
  const Multiplier factor = Multiplier::Of(inputs.unit / std::ldexp(fixed.OutputScale(), headroom));
  return fixed.Finish(
      RescaleBounded(Apply(kOpcode, inputs.a, inputs.b), {inputs.largest}, {factor}),
      options.activation);
}

absl::Status LowerMul(NodeContext& node, const ActivationOptions& options) {
  if (node.Info(0).type == DataType::kComplex64) {
    const Tensor a = ComplexParts(node.Raw(0));
    const Tensor b = ComplexParts(node.Raw(1));
    const Tensor turned = Reverse(b, b.rank() - 1) * node.builder().Floats({-1, 1});
    return node.Set(FromComplexParts(SliceAxis(a, a.rank() - 1, 0, 1) * b +
                                     SliceAxis(a, a.rank() - 1, 1, 1) * turned));
  }
  if (!FixedPointNode::Applies(node, 2))
    return node.SetActivated(node.In(0) * node.In(1), options.activation);
  const FixedPointNode fixed(node);
  // From 16 bits to 8, the host takes all three for fractions, whatever their scales.
  if (fixed.IsShort() && BitsOf(node.OutputType()) == 8) {
    const Tensor product = Apply(kShiftRight, node.Raw(0) * node.Raw(1) + (1 << 14), 15);
    return fixed.Finish(RoundingShift(product, 8), options.activation);
  }
  return fixed.Finish(Rescale(fixed.Centered(0) * fixed.Centered(1), fixed.Factor(fixed.Scale(1))),
                      options.activation);
}

absl::Status LowerSquaredDifference(NodeContext& node) {
  if (!FixedPointNode::Applies(node, 2) || FixedPointNode(node).IsShort())
    return node.Set(Square(node.In(0) - node.In(1)));
  constexpr int kHeadroom = 7;
  const FixedPointNode fixed(node);
  const Aligned inputs(fixed, kHeadroom);
  return fixed.Finish(
      Rescale(Square(inputs.a - inputs.b),
              inputs.unit * inputs.unit / ((1 << 2 * kHeadroom) * fixed.OutputScale())));
}

absl::Status LowerDiv(NodeContext& node, const ActivationOptions& options) {
  if (!FixedPointNode::Applies(node, 2)) {
    RequireNonZero(node.In(1));
    return node.SetActivated(node.In(0) / node.In(1), options.activation);
  }
  const FixedPointNode fixed(node);
  RequireNonZero(fixed.Centered(1));
  const double factor =
      fixed.Scale(0) / (static_cast<double>(fixed.Scale(1)) * fixed.OutputScale());
  return fixed.Finish(ScaledQuotient(fixed.Centered(0), fixed.Centered(1), factor),
                      options.activation);
}

// The host compares stored values, and its second operand wins over a NaN.
template <Opcode kOpcode>
absl::Status LowerExtreme(NodeContext& node) {
  return node.Set(Narrow(Apply(kOpcode, node.Raw(1), node.Raw(0)), node.Raw(0).type));
}

absl::Status LowerPow(NodeContext& node) {
  const Tensor base = node.In(0);
  const Tensor exponent = node.In(1);
  if (!IsFloat(exponent.type))
    node.builder().RequireRange(exponent, 0, {INT64_MAX},
                                "POW does not support negative value for int32.");
  if (exponent.count() != 1 || exponent.shape == base.shape || !node.builder().status().ok())
    return node.Set(Apply(kPow, base, exponent));
  // Squares and cubes, as in GELU, are exact and far quicker as products.
  if (node.builder().IsConstant(exponent) && exponent.rank() <= base.rank()) {
    const double power = node.builder().Numbers(exponent)[0].real;
    if (power == 2 || power == 3)
      return node.SetActivated(power == 2 ? Square(base) : Square(base) * base);
  }
  const Tensor result = Apply(kPow, base, exponent);
  if (!IsFloat(result.type) || !node.node().Is(builtin::kPow)) return node.Set(result);
  // The host takes a whole power by multiplying, which clamps.
  const Tensor whole = And(Equal(Apply(kFloor, exponent), exponent), LessEqual(2, exponent));
  return node.Set(Select(whole, Finite(result), result));
}

// Whether a truncating division with this remainder rounded up.
Tensor RoundedUp(const Tensor& remainder, const Tensor& divisor) {
  return And(Not(Equal(remainder, 0)), Not(Equal(Less(remainder, 0), Less(divisor, 0))));
}

absl::Status LowerFloorMod(NodeContext& node) {
  const Tensor divisor = node.In(1);
  RequireNonZero(divisor);
  const Tensor remainder = Apply(kRem, node.In(0), divisor);
  return node.Set(Select(RoundedUp(remainder, divisor), remainder + divisor, remainder));
}

absl::Status LowerAddN(NodeContext& node) {
  Tensor sum = node.In(0);
  for (int i = 1; i < node.input_count(); ++i) sum = sum + node.In(i);
  return node.SetActivated(sum);
}

absl::Status LowerFloorDiv(NodeContext& node) {
  const Tensor a = node.In(0);
  const Tensor b = node.In(1);
  RequireNonZero(b);
  const Tensor remainder = Apply(kRem, a, b);
  const Tensor correction = Cast(RoundedUp(remainder, b), StorageOf(a.arithmetic()));
  if (!IsFloat(a.type)) return node.Set(a / b - correction);
  // A float quotient just below a whole number can round up to it.
  const Tensor rough = a / b;
  const Tensor close = And(Less(Apply(kAbs, rough), 0x1p22), LessEqual(Apply(kAbs, b), FLT_MAX));
  return node.Set(
      Select(close, Apply(kRoundEven, (a - remainder) / b) - correction, Apply(kFloor, rough)));
}

}  // namespace

OpList ArithmeticOps() {
  return Elementwise({
      {.op = builtin::kAdd,
       .max_version = 6,
       .types = kNumbers,
       .lower = LowerAddOrSub<kAdd>,
       .flex = {"FlexAdd", "FlexAddV2"}},
      {.op = builtin::kSub,
       .max_version = 5,
       .types = kNumbers,
       .lower = LowerAddOrSub<kSub>,
       .flex = {"FlexSub"}},
      {.op = builtin::kMul,
       .max_version = 8,
       .types = kNumbers | kComplex,
       .lower = LowerMul,
       .flex = {"FlexMul"}},
      {.op = builtin::kDiv,
       .max_version = 2,
       .types = kNumbers,
       .lower = LowerDiv,
       .propagate = PropagateChecked,
       .flex = {"FlexDiv", "FlexRealDiv"}},
      {.op = builtin::kSquaredDifference,
       .max_version = 2,
       .types = kNumbers,
       .lower = LowerSquaredDifference,
       .flex = {"FlexSquaredDifference"}},
      {.op = builtin::kMaximum, .max_version = 4, .types = kNumbers, .lower = LowerExtreme<kMax>},
      {.op = builtin::kMinimum, .max_version = 4, .types = kNumbers, .lower = LowerExtreme<kMin>},
      {.op = builtin::kPow,
       .types = kFloats | kWideIntegers,
       .lower = LowerPow,
       .propagate = PropagateChecked,
       .flex = {"FlexPow"}},
      {.op = builtin::kAtan2,
       .types = kFloats,
       .lower = [](NodeContext& node) { return node.Set(Apply(kAtan2, node.In(0), node.In(1))); },
       .flex = {"FlexAtan2"}},
      {.op = builtin::kFloorDiv,
       .max_version = 3,
       .types = kFloats | kIntegers,
       .lower = LowerFloorDiv,
       .propagate = PropagateChecked,
       .flex = {"FlexFloorDiv"}},
      {.op = builtin::kFloorMod,
       .max_version = 2,
       .types = kFloats | kIntegers,
       .lower = LowerFloorMod,
       .propagate = PropagateChecked,
       .flex = {"FlexFloorMod"}},
      {.op = builtin::kAddN,
       .types = kFloats | kWideIntegers,
       .lower = LowerAddN,
       .flex = {"FlexAddN"}},
  });
}

}  // namespace litegpu
