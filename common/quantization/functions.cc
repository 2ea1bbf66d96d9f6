#include "common/quantization/functions.h"

#include <cmath>
#include <numbers>

namespace litegpu {

namespace {

using enum Opcode;

constexpr double kSqrtHalf = 1 / std::numbers::sqrt2;

// 1 / (1 + x) for x in [0, 1), by Newton's method with 29 bits after the point.
Tensor Reciprocal(const Tensor& x) {
  constexpr int kFraction = 29;
  const Tensor half = Apply(kShiftRight, x, 1) + Fixed(0.5);
  Tensor guess = Fixed(48.0 / 17, kFraction) + FractionProduct(half, Fixed(-32.0 / 17, kFraction));
  for (int step = 0; step < 3; ++step)
    guess = guess + FractionProduct(Fixed(1, kFraction) - FractionProduct(guess, half), guess) * 4;
  return Select(Less(guess, 1 << 30), guess * 2, INT32_MAX);
}

// ln(x / 2^-0.25) with 25 bits after the point, for x in [2^-0.5, 1), as a ratio of polynomials.
Tensor LogarithmNearOne(const Tensor& x) {
  const double root = std::sqrt(std::numbers::sqrt2);
  const double center = Fixed(1 / root);
  // Their mean, rounded up; the centre is odd.
  const Tensor mean = Apply(kShiftRight, x, 1) + std::ceil(center / 2);
  const Tensor gap = (x - center) * 2;
  const Tensor square = FractionProduct(gap, gap);
  const Tensor above = FractionProduct(gap, x) +
                       FractionProduct(FractionProduct(gap, square), Fixed(root * 11 / 240));
  const Tensor below = FractionProduct(mean, Fixed(2 / root - root) + gap +
                                                 FractionProduct(square, Fixed(root / 20))) +
                       FractionProduct(gap, Fixed(root / 4));
  return FractionProduct(RoundingShift(above, 6), Reciprocal(below));
}

}  // namespace

Justified Justified::Of(const Tensor& x) {
  Justified result = {x, x.builder->Scalar(DataType::kInt32, {})};
  for (int bits = 16; bits > 0; bits /= 2) {
    const Tensor step = Less(result.value, Fixed(1, 31 - bits)) * bits;
    result = {Apply(kShiftLeft, result.value, step), result.doublings + step};
  }
  return result;
}

Tensor Justified::Inverse() const { return Reciprocal(And(value * 2, INT32_MAX)); }

Multipliers InverseSqrt(const Tensor& x) {
  constexpr int kFraction = 28;
  // An even number of doublings, perhaps negative, brings x into [2^27, 2^29).
  const Tensor pairs = Apply(kShiftRight, Justified::Of(x).doublings, 1) - 1;
  const Tensor scaled =
      Select(Less(pairs, 0), Apply(kShiftRight, x, 2), Apply(kShiftLeft, x, Max(pairs * 2, 0)));
  const Tensor half = RoundingShift(Apply(kShiftRight, scaled, 1), 1);
  Tensor guess = x.builder->Scalar(DataType::kInt32, NumberOf(Fixed(1, kFraction)));
  for (int step = 0; step < 5; ++step) {
    const Tensor cube = SaturatingShift(FractionProduct(FractionProduct(guess, guess), guess), 6);
    guess = (FractionProduct(guess, Fixed(1.5, kFraction)) - FractionProduct(half, cube)) * 8;
  }
  const Tensor exponent = pairs - 11;
  const Tensor mantissa =
      Apply(kShiftLeft, FractionProduct(guess, Fixed(kSqrtHalf)), Max(exponent, 0));
  return {Select(Less(x, 2), INT32_MAX, mantissa), Min(exponent, 0)};
}

// x is a power of sqrt(2) times a number near one. Either of two splits may be the right one.
Tensor Logarithm(const Tensor& x) {
  constexpr int kWholeBits = 12;
  constexpr int kFraction = 25;
  const auto [value, doublings] = Justified::Of(x);
  const Tensor high =
      Less(Apply(kShiftLeft, FractionProduct(x, Fixed(kSqrtHalf)), doublings), Fixed(0.5));
  const Tensor near_one = Min(SaturatingShift(FractionProduct(value, Fixed(kSqrtHalf)), 1),
                              Select(high, INT32_MAX, value));
  const Tensor quarters = (kWholeBits - doublings) * 4 - 1 - high * 2;
  const Tensor whole = FractionProduct(quarters * Fixed(0.25, kFraction), Fixed(std::numbers::ln2));
  return (whole + LogarithmNearOne(near_one)) * 2;
}

Tensor ScaledQuotient(const Tensor& a, const Tensor& b, double factor) {
  const Multiplier multiplier = Multiplier::Of(factor);
  const Tensor dividend = Select(Less(b, 0), -a, a);
  const Justified divisor = Justified::Of(Apply(kAbs, b));
  const Tensor headroom = Justified::Of(Max(dividend, -1 - dividend)).doublings;
  const Tensor quotient = FractionProduct(Apply(kShiftLeft, dividend, headroom), divisor.Inverse());
  const Tensor shift = headroom - divisor.doublings + (30 - multiplier.exponent);
  const Tensor scaled =
      Apply(kRescale, quotient, static_cast<double>(multiplier.mantissa), Clamp(shift, 0, 31));
  return Select(Less(shift, 32), scaled, 0);
}

}  // namespace litegpu
