#ifndef LITEGPU_COMMON_BUILDER_OPS_POOLING_H_
#define LITEGPU_COMMON_BUILDER_OPS_POOLING_H_

// Pooling and its kin, over channels-last images with one to three spatial axes.

#include "common/builder/builder.h"
#include "common/shape/window.h"

namespace litegpu {

// An arg kind gives the row-major position within the window.
Tensor PoolWindows(const Tensor& image, Combine combine, const WindowOptions& options);

// How many taps of each window lie in the image; broadcasts to the pooled shape.
Tensor TapsInside(const Tensor& image, const WindowOptions& options);

// The padding does not count towards an average.
Tensor AveragePool(const Tensor& image, const WindowOptions& options);

// Puts each pixel at its position within its window, and zeros around it.
Tensor Unpool(const Tensor& image, const Tensor& positions, const WindowOptions& options);

// Each window's pixels, side by side in the channels. Padding reads as zero.
Tensor Patches(const Tensor& image, const WindowOptions& options);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_POOLING_H_
