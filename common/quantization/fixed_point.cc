#include "common/quantization/fixed_point.h"

#include <algorithm>
#include <cmath>

namespace litegpu {

Multiplier Multiplier::Of(double real) {
  constexpr int64_t kOne = int64_t{1} << 31;
  Multiplier multiplier;
  if (!std::isfinite(real)) return multiplier;
  multiplier.mantissa = std::llround(std::frexp(real, &multiplier.exponent) * kOne);
  if (multiplier.mantissa == kOne) multiplier = {kOne / 2, multiplier.exponent + 1};
  return multiplier.exponent < -31 ? Multiplier() : multiplier;
}

int64_t Multiplier::ShortMantissa() const {
  return std::min<int64_t>((mantissa + (1 << 15)) >> 16, INT16_MAX);
}

double Fixed(double real, int fraction_bits) { return std::round(std::ldexp(real, fraction_bits)); }

Tensor ByChannel(GraphBuilder& builder, const Dims& values, DataType type) {
  if (std::ranges::count(values, values[0]) == std::ssize(values))
    return builder.Scalar(StorageOf(ArithmeticOf(type)), NumberOfInteger(values[0]));
  return builder.Integers(values, type);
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
      std::ranges::count(left, 1) == std::ssize(left) ? x : x * ByChannel(builder, left);
  return Apply(rounding == Rounding::kOnce ? Opcode::kRescaleOnce : Opcode::kRescale, scaled,
               ByChannel(builder, mantissas), ByChannel(builder, right, DataType::kInt8));
}

Tensor RescaleBounded(const Tensor& x, const Dims& largest,
                      const std::vector<Multiplier>& multipliers) {
  constexpr int64_t kSmall = int64_t{1} << 29;
  Dims mantissas;
  Dims shifts;
  for (const auto& [mantissa, exponent] : multipliers) {
    const int64_t most =
        largest.size() == multipliers.size() ? largest[shifts.size()] : std::ranges::max(largest);
    if (most >= kSmall || mantissa < 0 || (mantissa > 0 && exponent >= 0))
      return Rescale(x, multipliers);
    mantissas.push_back(mantissa);
    shifts.push_back(std::max(-exponent, 1));
  }
  // As int32, the shifts need no unpacking.
  return Apply(Opcode::kRescaleSmall, x, ByChannel(*x.builder, mantissas),
               ByChannel(*x.builder, shifts));
}

Tensor Rescale(const Tensor& x, const Multipliers& multipliers) {
  return Apply(Opcode::kRescale, Apply(Opcode::kShiftLeft, x, Max(multipliers.exponent, 0)),
               multipliers.mantissa, Max(-multipliers.exponent, 0));
}

Tensor FractionProduct(const Tensor& a, Argument b) { return Apply(Opcode::kRescale, a, b, 0); }

Tensor RoundingShift(const Tensor& x, int bits) {
  if (bits == 0) return x;
  const double half = std::ldexp(1, bits - 1);
  const Tensor up = LessEqual(half + Less(x, 0), And(x, 2 * half - 1));
  return Apply(Opcode::kShiftRight, x, bits) + up;
}

Tensor SaturatingShift(const Tensor& x, int bits) {
  const double limit = std::ldexp(1, 31 - bits);
  return Select(Less(x, limit), Apply(Opcode::kShiftLeft, Max(x, -limit), bits), INT32_MAX);
}

Tensor Saturate(const Tensor& x, DataType type) {
  return Narrow(Narrow(Clamp(x, Lowest(type).real, Highest(type).real), DataType::kInt32), type);
}

}  // namespace litegpu
