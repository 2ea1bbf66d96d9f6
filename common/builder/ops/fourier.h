#ifndef LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_
#define LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_

#include "common/builder/builder.h"

namespace litegpu {

// The unscaled discrete Fourier transform of floats [..., n, (real, imaginary)].
Tensor FourierTransform(const Tensor& x, bool inverse);

// The orthonormal Walsh-Hadamard transform of each run of `length` floats, a power of two.
Tensor HadamardTransform(const Tensor& x, int64_t length);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_
