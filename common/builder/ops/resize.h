#ifndef LITEGPU_COMMON_BUILDER_OPS_RESIZE_H_
#define LITEGPU_COMMON_BUILDER_OPS_RESIZE_H_

// Resizing and cropping of channels-last images.

#include "common/builder/builder.h"

namespace litegpu {

enum class Interpolation { kNearest, kLinear, kCubic };

// With neither flag, coordinates are asymmetric: output 0 lies on input 0.
struct ResizeOptions {
  Interpolation interpolation = Interpolation::kLinear;
  bool align_corners = false;
  bool half_pixel_centers = false;
};

// `size` holds one value for each of one to three spatial axes.
Tensor Resize(const Tensor& image, const Dims& size, const ResizeOptions& options);

// Linear resizing of 8-bit integers, with LiteRT's weights of 10 bits an axis.
// The sums are 2^20 times the pixels. `size` holds two values.
Tensor ResizeFixedPoint(const Tensor& image, const Dims& size, const ResizeOptions& options);

// Linear resizing of uint8, in float, with each product and sum rounded as in LiteRT's reference
// kernel. `size` holds two values.
Tensor ResizeBytes(const Tensor& image, const Dims& size, const ResizeOptions& options);

// Crops boxes [n, (top, left, bottom, right)], given as fractions, from the
// images that `sources` names. Points outside the image get `outside`.
Tensor CropAndResize(const Tensor& images, const Tensor& boxes, const Tensor& sources,
                     const Dims& size, Interpolation interpolation, float outside);

// The images at the points (x, y), which are [batch, rows, cols], in pixels. Around an image, all
// is zero.
Tensor SampleLinearly(const Tensor& images, const Tensor& x, const Tensor& y);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_RESIZE_H_
