#ifndef LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_
#define LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_

// Integer arithmetic on scaled numbers, which gives the same bits on every device.

#include <cstdint>
#include <vector>

#include "common/builder/builder.h"
#include "common/builder/ops/elementwise.h"

namespace litegpu {

// A real factor as mantissa * 2^(exponent - 31).
struct Multiplier {
  static Multiplier Of(double real);

  // The mantissa, rounded to 15 bits.
  int64_t ShortMantissa() const;

  int64_t mantissa = 0;
  int exponent = 0;
};

// The integer that stands for `real`, with this many bits after the point.
double Fixed(double real, int fraction_bits = 31);

// A number for each index along the last axis; a scalar if they are all the same.
Tensor ByChannel(GraphBuilder& builder, const Dims& values, DataType type = DataType::kInt32);

enum class Rounding { kTwice, kOnce };

// `x` times one multiplier, or one for each index along the last axis.
Tensor Rescale(const Tensor& x, const std::vector<Multiplier>& multipliers,
               Rounding rounding = Rounding::kTwice);
inline Tensor Rescale(const Tensor& x, double factor) {
  return Rescale(x, {Multiplier::Of(factor)});
}

// The same bits as Rescale with kTwice, in fewer instructions if `x` is known to be small.
// It is at most `largest` in size: one bound, or one for each multiplier.
Tensor RescaleBounded(const Tensor& x, const Dims& largest,
                      const std::vector<Multiplier>& multipliers);

// A Multiplier that the device computes. Its exponent is from -31 to 31.
struct Multipliers {
  Tensor mantissa;
  Tensor exponent;
};
Tensor Rescale(const Tensor& x, const Multipliers& multipliers);

// a * b / 2^31, with halves rounded up.
Tensor FractionProduct(const Tensor& a, Argument b);
// x / 2^bits, with halves rounded away from zero.
Tensor RoundingShift(const Tensor& x, int bits);
// x * 2^bits, or the nearest int32.
Tensor SaturatingShift(const Tensor& x, int bits);
// The nearest values that `type` holds, stored as that type.
Tensor Saturate(const Tensor& x, DataType type);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_
