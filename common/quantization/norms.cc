#include "common/quantization/norms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/builder/ops/reduction.h"
#include "common/quantization/functions.h"
#include "common/quantization/series.h"
#include "common/quantization/tables.h"

namespace litegpu {

namespace {

using enum Opcode;

// Bits before the point, of a logit and of a sum of exponentials.
constexpr int kLogitWholeBits = 5;
constexpr int kSumWholeBits = 12;

Tensor RowSum(const Tensor& x) { return ReduceAxes(x, Combine::kSum, {-1}); }

// How far each element is below the largest of its row.
Tensor Distances(const Tensor& stored) {
  return Narrow(ReduceAxes(stored, Combine::kMax, {-1}) - stored,
                BitsOf(stored.type) == 8 ? DataType::kUint8 : DataType::kUint16);
}

// The exponentials of a row of 8-bit logits, less the largest.
class ByteExponentials {
 public:
  ByteExponentials(const Tensor& stored, double factor)
      : multiplier_(Multiplier::Of(
            std::clamp<double>(std::ldexp(factor, 31 - kLogitWholeBits), 1, INT32_MAX))),
        distances_(Distances(stored)),
        powers_(LookUp(distances_, DataType::kInt32, [&](int64_t distance) {
          return Counts(distance) ? Series(32, kLogitWholeBits).Exponential(Logit(distance)) : 0;
        })) {}

  const Tensor& powers() const { return powers_; }

  // Those below `least`, and those too far to count, are `least`.
  Tensor Logits(int64_t least) const {
    return LookUp(distances_, DataType::kInt32, [&](int64_t distance) {
      return Counts(distance) ? std::max(Logit(distance), least) : least;
    });
  }

  // The sum is `value` times 2^`halvings`, which is 1 unless the host's own sum overflows.
  struct Total {
    Tensor value;
    Tensor halvings;
  };
  Total Sum() const {
    constexpr int kLowBits = 10;
    constexpr int64_t kLongestRow = 1 << 20;
    const Tensor terms = RoundingShift(powers_, kSumWholeBits);
    const int64_t length = terms.shape.back();
    if (length < 1 << kSumWholeBits) return {RowSum(terms), terms.builder->Integers({0})};
    if (length > kLongestRow) {
      terms.builder->Check(Unsupported("its rows have ", length, " elements; up to ", kLongestRow,
                                       " are supported"));
    }
    const Tensor high = RowSum(Apply(kShiftRight, terms, kLowBits));
    const Tensor low = RowSum(And(terms, (1 << kLowBits) - 1));
    const Tensor coarse = high + Apply(kShiftRight, low, kLowBits);
    const Tensor fits = Less(coarse, 1 << (31 - kLowBits));
    return {Select(fits, Apply(kShiftLeft, high, kLowBits) + low, coarse), Not(fits) * kLowBits};
  }

 private:
  bool Counts(int64_t distance) const {
    return distance << multiplier_.exponent <= int64_t{31} << (31 - kLogitWholeBits);
  }
  int64_t Logit(int64_t distance) const {
    return ((-distance << multiplier_.exponent) * multiplier_.mantissa + (1 << 30)) >> 31;
  }

  Multiplier multiplier_;
  Tensor distances_;
  Tensor powers_;
};

}  // namespace

Tensor ByteSoftmax(const Tensor& stored, double factor, int bits) {
  const ByteExponentials row(stored, factor);
  const ByteExponentials::Total total = row.Sum();
  const Justified sum = Justified::Of(total.value);
  const Tensor shift = total.halvings + (kSumWholeBits + 30 - bits) - sum.doublings;
  return Select(Less(shift, 32), Apply(kRescale, row.powers(), sum.Inverse(), Min(shift, 31)), 0);
}

Tensor ByteLogSoftmax(const Tensor& stored, double factor) {
  constexpr int kFraction = 31 - kLogitWholeBits;
  // Results end at -16.
  constexpr int64_t kLeastLogit = -(int64_t{17} << kFraction);
  const ByteExponentials row(stored, factor);
  const auto [sum, halvings] = row.Sum();
  const Tensor logarithm = Logarithm(sum) + halvings * Fixed(std::numbers::ln2, kFraction);
  return RoundingShift(row.Logits(kLeastLogit) - logarithm, kFraction - 4);
}

// The host's tables hold exp on [-10, 0] and 1 / (1 + x) on [0, 1].
Tensor ShortSoftmax(const Tensor& stored, double factor) {
  constexpr double kSteps = UINT16_MAX;
  constexpr Grid kUnit = {2 / kSteps, 0};
  using Function = absl::FunctionRef<double(double)>;
  const Polyline exponential(Function([](double x) { return std::exp(x); }),
                             {10 / kSteps, INT16_MAX}, kUnit);
  const Polyline reciprocal(Function([](double x) { return 1 / (1 + x); }), {1 / kSteps, INT16_MIN},
                            kUnit);

  // Beyond this distance the table has ended, and the product might overflow.
  const double farthest = std::min(std::ceil(10 / factor) + 1, kSteps);
  const Tensor logits =
      Rescale(-Min(Distances(stored), farthest), std::min(factor / (10 / kSteps), 2 * kSteps));
  const Tensor powers =
      LookUp(Saturate(logits + INT16_MAX, DataType::kInt16), DataType::kInt16, exponential);
  const Justified sum = Justified::Of(RowSum(powers));
  const Tensor inverse =
      LookUp(Saturate(RoundingShift(sum.value, 14) - (3 << 15), DataType::kInt16), DataType::kInt16,
             reciprocal);
  return Apply(kShiftRight, Apply(kShiftRight, powers * inverse, Max(29 - sum.doublings, 0)) + 1,
               1);
}

Tensor ByteL2Norm(const Tensor& centered, DataType type) {
  const Multipliers inverse = InverseSqrt(RowSum(Square(centered)));
  if (type == DataType::kUint8) return Rescale(centered * 128, inverse);
  return Rescale(centered, {inverse.mantissa, inverse.exponent + 7});
}

// The mean has 10 bits after the point, and the mean square 20.
Tensor ShortLayerNorm(const Tensor& x, const Tensor& weights, const Tensor& bias, float scale) {
  const int64_t length = std::max<int64_t>(x.shape.back(), 1);
  const int64_t share = (1 << 20) / length;
  const Tensor wide = Narrow(x, DataType::kInt64);
  const Tensor mean = RowSum(wide) * 1024 / static_cast<double>(length);
  const Tensor variance =
      Narrow((RowSum(Square(wide)) * static_cast<double>(share) - Square(mean)) / (1 << 20),
             DataType::kInt32);
  const double least = std::clamp<double>(std::trunc(10000 * scale), 1, INT32_MAX);
  const Tensor normal = Rescale(x * 1024 - Narrow(mean, DataType::kInt32),
                                InverseSqrt(Select(Less(variance, 1), least, variance)));
  return Rescale(RoundingShift(normal * weights + bias, 10), std::ldexp(scale, 12));
}

}  // namespace litegpu
