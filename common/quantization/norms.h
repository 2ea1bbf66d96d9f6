#ifndef LITEGPU_COMMON_QUANTIZATION_NORMS_H_
#define LITEGPU_COMMON_QUANTIZATION_NORMS_H_

// Norms of quantised rows, which are along the last axis, with the bits of LiteRT's reference
// kernels. Results are int32, and not yet saturated. A `factor` is beta times the input's scale.

#include "common/builder/builder.h"

namespace litegpu {

// Of 8-bit integers, in steps of 2^-bits.
Tensor ByteSoftmax(const Tensor& stored, double factor, int bits);

// Of 8-bit integers, in steps of 1/16.
Tensor ByteLogSoftmax(const Tensor& stored, double factor);

// Of 16-bit integers, in steps of 2^-15.
Tensor ShortSoftmax(const Tensor& stored, double factor);

// Of 8-bit integers of this type, less their zero point, in steps of 1/128.
Tensor ByteL2Norm(const Tensor& centered, DataType type);

// An integer LSTM's layer norm, in steps of 2^-12. `scale` is that of the weights. It needs int64.
Tensor ShortLayerNorm(const Tensor& x, const Tensor& weights, const Tensor& bias, float scale);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_NORMS_H_
