#ifndef LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_
#define LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_

#include "common/builder/builder.h"

namespace litegpu {

// The unscaled discrete Fourier transform of floats [..., n, (real, imaginary)].
Tensor FourierTransform(const Tensor& x, bool inverse);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_FOURIER_H_
