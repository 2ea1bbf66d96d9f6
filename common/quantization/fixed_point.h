#ifndef LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_
#define LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_

// Integer arithmetic on scaled numbers, which gives the same bits on every device.

#include <cstdint>
#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

// A real factor as mantissa * 2^(exponent - 31).
struct Multiplier {
  static Multiplier Of(double real);

  int64_t mantissa = 0;
  int exponent = 0;
};

enum class Rounding { kTwice, kOnce };

// `x` times one multiplier, or one for each index along the last axis.
Tensor Rescale(const Tensor& x, const std::vector<Multiplier>& multipliers,
               Rounding rounding = Rounding::kTwice);
inline Tensor Rescale(const Tensor& x, double factor) {
  return Rescale(x, {Multiplier::Of(factor)});
}

// The product of two numbers with 31 fraction bits; `b` is not negative.
Tensor FractionProduct(const Tensor& a, const Tensor& b);
// x / 2^bits, with halves rounded away from zero.
Tensor RoundingShift(const Tensor& x, int bits);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_FIXED_POINT_H_
