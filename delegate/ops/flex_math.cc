// Select TF's elementwise functions that have no builtin op. The converter rewrites most of them,
// unless it is asked for Select TF ops alone.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum Opcode;

using UnaryFormula = Tensor (*)(const Tensor& x);
using BinaryFormula = Tensor (*)(const Tensor& a, const Tensor& b);

OpSpec UnaryRow(absl::string_view name, TypeSet types, UnaryFormula formula) {
  return {.op = Custom(name), .types = types, .lower = [formula](NodeContext& node) {
            return node.Set(formula(node.Raw(0)));
          }};
}

OpSpec BinaryRow(absl::string_view name, TypeSet types, BinaryFormula formula) {
  return {.op = Custom(name), .types = types, .lower = [formula](NodeContext& node) {
            return node.Set(formula(node.Raw(0), node.Raw(1)));
          }};
}

template <Opcode kOpcode>
Tensor OfOne(const Tensor& x) {
  return Apply(kOpcode, x);
}

template <Opcode kOpcode>
Tensor OfTwo(const Tensor& a, const Tensor& b) {
  return Apply(kOpcode, a, b);
}

// Unlike in the builtin ops, a NaN in either operand wins.
template <Opcode kOpcode>
Tensor ExtremeOrNan(const Tensor& a, const Tensor& b) {
  return Select(Equal(b, b), Apply(kOpcode, a, b), b);
}

Tensor Selu(const Tensor& x) {
  constexpr double kScale = 1.0507009873554805;
  constexpr double kAlpha = 1.6732632423543772;
  return Select(Less(x, 0), Apply(kExpm1, x) * kAlpha, x) * kScale;
}

// In the tail, where 1 - erf(x) would lose all digits, it is a continued fraction.
Tensor Erfc(const Tensor& x) {
  constexpr int kTerms = 12;
  Tensor fraction = x;
  for (int n = kTerms; n > 0; --n) fraction = x + (n / 2.0) / fraction;
  const Tensor tail = Apply(kExp, -Square(x)) * std::numbers::inv_sqrtpi / fraction;
  return Select(Less(2, x), Select(Less(x, 11), tail, 0), 1 - Apply(kErf, x));
}

absl::Status LowerClipByValue(NodeContext& node) {
  return node.Set(ExtremeOrNan<kMax>(ExtremeOrNan<kMin>(node.Raw(0), node.Raw(2)), node.Raw(1)));
}

}  // namespace

OpList FlexMathOps() {
  constexpr TypeSet kPlain = kFloats | kIntegers;
  return Elementwise({
      UnaryRow("FlexErf", kFloats, OfOne<kErf>),
      UnaryRow("FlexErfc", kFloats, Erfc),
      UnaryRow("FlexExpm1", kFloats, OfOne<kExpm1>),
      UnaryRow("FlexLog1p", kFloats, LogOfOnePlus),
      UnaryRow("FlexSelu", kFloats, Selu),
      UnaryRow("FlexSoftplus", kFloats, Softplus),
      UnaryRow("FlexReciprocal", kFloats, [](const Tensor& x) { return 1 / x; }),
      UnaryRow("FlexTan", kFloats, [](const Tensor& x) { return Apply(kSin, x) / Apply(kCos, x); }),
      UnaryRow("FlexIsNan", kFloats, [](const Tensor& x) { return Not(Equal(x, x)); }),
      UnaryRow("FlexIsInf", kFloats, [](const Tensor& x) { return Less(FLT_MAX, Apply(kAbs, x)); }),
      UnaryRow("FlexIsFinite", kFloats,
               [](const Tensor& x) { return LessEqual(Apply(kAbs, x), FLT_MAX); }),
      UnaryRow("FlexOnesLike", kPlain | kBools,
               [](const Tensor& x) { return Full(*x.builder, x.type, x.shape, NumberOf(1)); }),
      UnaryRow("FlexInvert", kIntegers, [](const Tensor& x) { return Apply(kXor, x, -1); }),
      BinaryRow("FlexBitwiseAnd", kIntegers, OfTwo<kAnd>),
      BinaryRow("FlexBitwiseOr", kIntegers, OfTwo<kOr>),
      BinaryRow("FlexLeftShift", kIntegers,
                [](const Tensor& a, const Tensor& b) {
                  return Apply(kShiftLeft, a, Clamp(b, 0, BitsOf(a.type) - 1));
                }),
      BinaryRow("FlexMaximum", kPlain, ExtremeOrNan<kMax>),
      BinaryRow("FlexMinimum", kPlain, ExtremeOrNan<kMin>),
      BinaryRow("FlexDivNoNan", kFloats,
                [](const Tensor& a, const Tensor& b) { return Select(Equal(b, 0), 0, a / b); }),
      {.op = Custom("FlexClipByValue"), .types = kPlain, .lower = LowerClipByValue},
  });
}

}  // namespace litegpu
