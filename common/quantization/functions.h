#ifndef LITEGPU_COMMON_QUANTIZATION_FUNCTIONS_H_
#define LITEGPU_COMMON_QUANTIZATION_FUNCTIONS_H_

// Functions of int32 tensors, with each step rounded as in LiteRT's reference kernels. Numbers
// have 31 bits after the point unless a comment says otherwise.

#include "common/quantization/fixed_point.h"

namespace litegpu {

// A number that is not negative, doubled until its highest bit is bit 30. Zero takes 31 doublings.
struct Justified {
  static Justified Of(const Tensor& x);

  // 1 / value, where both have 30 bits after the point, as a number with 31.
  Tensor Inverse() const;

  Tensor value;
  Tensor doublings;
};

// 1 / sqrt(x) for whole numbers. Below 2 it is 1.
Multipliers InverseSqrt(const Tensor& x);

// ln(x) with 26 bits after the point, for x >= 1 with 19.
Tensor Logarithm(const Tensor& x);

// a / b times `factor`, for whole numbers of up to 17 bits.
Tensor ScaledQuotient(const Tensor& a, const Tensor& b, double factor);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_FUNCTIONS_H_
