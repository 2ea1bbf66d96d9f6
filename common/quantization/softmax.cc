// Numbers here have 31 bits after the point unless a comment says otherwise.

#include "common/quantization/softmax.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "common/quantization/fixed_point.h"

namespace litegpu {

namespace {

using enum Opcode;

constexpr int kExponentFraction = 26;
constexpr int kSumWholeBits = 12;

double Fixed(double real, int fraction_bits = 31) {
  return std::round(std::ldexp(real, fraction_bits));
}

Tensor Times(const Tensor& a, Argument b) { return Apply(kRescale, a, b, 0); }

// exp(x) for x <= 0 with 26 bits after the point: a Taylor series around -1/8 for
// the part below a quarter, times a factor for each higher bit.
Tensor Exponential(const Tensor& x) {
  constexpr double kQuarter = 1 << (kExponentFraction - 2);
  const Tensor small = And(x, kQuarter - 1) - kQuarter;
  const Tensor t = small * (1 << (31 - kExponentFraction)) + Fixed(0.125);
  const Tensor square = Times(t, t);
  const Tensor higher =
      Times(RoundingShift(Times(square, square), 2) + Times(t, square), Fixed(1.0 / 3));
  const double center = Fixed(std::exp(-0.125));
  Tensor result = center + Times(t + RoundingShift(higher + square, 1), center);
  for (int power = -2; power <= 4; ++power) {
    const Tensor bit = And(small - x, Fixed(1, kExponentFraction + power));
    result = Select(bit, Times(result, Fixed(std::exp(-std::ldexp(1, power)))), result);
  }
  return Select(Equal(x, 0), INT32_MAX, result);
}

// 1 / (1 + x) for x in [0, 1), by Newton's method with 29 bits after the point.
Tensor Reciprocal(const Tensor& x) {
  constexpr int kFraction = 29;
  const Tensor half = Apply(kShiftRight, x, 1) + (1 << 30);
  Tensor guess =
      Fixed(48.0 / 17, kFraction) +
      Times(Full(*x.builder, DataType::kInt32, {}, NumberOf(Fixed(-32.0 / 17, kFraction))), half);
  for (int step = 0; step < 3; ++step)
    guess = guess + Times(Fixed(1, kFraction) - Times(guess, half), guess) * 4;
  return Select(Less(guess, 1 << 30), guess * 2, INT32_MAX);
}

}  // namespace

Tensor FixedPointSoftmax(const Tensor& stored, double factor) {
  GraphBuilder& builder = *stored.builder;
  const Multiplier multiplier =
      Multiplier::Of(std::min<double>(std::ldexp(factor, kExponentFraction), INT32_MAX));
  const double farthest = std::floor(std::ldexp(31, kExponentFraction - multiplier.exponent));
  // There are only 256 distances from a row's largest value, so this folds.
  const Tensor distances = Positions(builder, 256);
  const Tensor table =
      Select(LessEqual(distances, std::min(farthest, 256.0)),
             Exponential(Rescale(-Min(distances, std::min(farthest, 256.0)), {multiplier})), 0);

  const Tensor powers = GatherAxis(table, 0, ReduceAxes(stored, Combine::kMax, {-1}) - stored);
  const Tensor sum = ReduceAxes(RoundingShift(powers, kSumWholeBits), Combine::kSum, {-1});
  // The sum is at least 1; it is brought into [1, 2).
  Tensor doublings = Full(builder, DataType::kInt32, sum.shape, {});
  for (int bit = 32 - kSumWholeBits; bit < 31; ++bit)
    doublings = doublings + LessEqual(Fixed(1, bit), sum);
  const Tensor fraction = And(Apply(kShiftLeft, sum, kSumWholeBits - doublings), INT32_MAX);
  const Tensor shift = doublings + (31 - 8);
  return Select(Less(shift, 32), Apply(kRescale, powers, Reciprocal(fraction), Min(shift, 31)), 0);
}

}  // namespace litegpu
