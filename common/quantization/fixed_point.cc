#include "common/quantization/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"

namespace litegpu {

namespace {

// A scalar if all values are the same.
Tensor Compact(GraphBuilder& builder, const Dims& values, DataType type = DataType::kInt32) {
  if (std::ranges::count(values, values[0]) == std::ssize(values))
    return builder.Scalar(DataType::kInt32, NumberOfInteger(values[0]));
  return builder.Integers(values, type);
}

}  // namespace

Multiplier Multiplier::Of(double real) {
  constexpr int64_t kOne = int64_t{1} << 31;
  Multiplier multiplier;
  if (!std::isfinite(real)) return multiplier;
  multiplier.mantissa = std::llround(std::frexp(real, &multiplier.exponent) * kOne);
  if (multiplier.mantissa == kOne) multiplier = {kOne / 2, multiplier.exponent + 1};
  return multiplier.exponent < -31 ? Multiplier() : multiplier;
}

Tensor Rescale(const Tensor& x, const std::vector<Multiplier>& multipliers, Rounding rounding) {
  const int least_right = rounding == Rounding::kOnce ? 1 : 0;
  Dims left;
  Dims mantissas;
  Dims right;
  for (const auto& [mantissa, exponent] : multipliers) {
    const int shift = std::max(-exponent, least_right);
    // A negative factor moves its sign to `x`.
    left.push_back((mantissa < 0 ? -1 : 1) * (int64_t{1} << std::min(exponent + shift, 30)));
    mantissas.push_back(std::abs(mantissa));
    right.push_back(shift);
  }
  GraphBuilder& builder = *x.builder;
  const Tensor scaled =
      std::ranges::count(left, 1) == std::ssize(left) ? x : x * Compact(builder, left);
  return Apply(rounding == Rounding::kOnce ? Opcode::kRescaleOnce : Opcode::kRescale, scaled,
               Compact(builder, mantissas), Compact(builder, right, DataType::kInt8));
}

Tensor FractionProduct(const Tensor& a, const Tensor& b) {
  return Apply(Opcode::kRescale, a, b, 0);
}

Tensor RoundingShift(const Tensor& x, int bits) {
  if (bits == 0) return x;
  const double half = std::ldexp(1, bits - 1);
  const Tensor up = LessEqual(half + Less(x, 0), And(x, 2 * half - 1));
  return Apply(Opcode::kShiftRight, x, bits) + up;
}

}  // namespace litegpu
