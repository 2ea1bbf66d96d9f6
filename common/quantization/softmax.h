#ifndef LITEGPU_COMMON_QUANTIZATION_SOFTMAX_H_
#define LITEGPU_COMMON_QUANTIZATION_SOFTMAX_H_

#include "common/builder/builder.h"

namespace litegpu {

// LiteRT's 8-bit softmax over the last axis, bit for bit: probabilities in steps
// of 1/256, not yet saturated. `factor` is beta times the input's scale.
Tensor FixedPointSoftmax(const Tensor& stored, double factor);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_SOFTMAX_H_
