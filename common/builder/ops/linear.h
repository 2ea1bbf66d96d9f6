#ifndef LITEGPU_COMMON_BUILDER_OPS_LINEAR_H_
#define LITEGPU_COMMON_BUILDER_OPS_LINEAR_H_

// Matrix products and convolutions.

#include "common/builder/builder.h"
#include "common/shape/window.h"

namespace litegpu {

// [..., rows, depth] x [..., depth, cols]; the leading axes broadcast.
Tensor MatrixProduct(const Tensor& a, const Tensor& b);

// `image` is channels-last, and `weights` is [filter..., in_channels / groups,
// out_channels]. The filter size in `options` is taken from the weights.
Tensor Convolve(const Tensor& image, const Tensor& weights, WindowOptions options);

// Weights are [filter..., in_channels, out_channels]. `options` describes the
// convolution from `output` to the image's size, which this one undoes.
Tensor ConvolveTransposed(const Tensor& image, const Tensor& weights, WindowOptions options,
                          const Spatial& output);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_LINEAR_H_
