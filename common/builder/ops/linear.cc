#include "common/builder/ops/linear.h"

#include <algorithm>

#include "common/base/integers.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// Constants are repacked anyway, so their layout does not matter.
Tensor AsWeights(const Tensor& weights) {
  return weights.builder->IsWeights(weights) ? weights
                                             : WithContiguousRows(weights, weights.shape.back());
}

absl::StatusOr<Shape> ProductBatch(const Tensor& a, const Tensor& b) {
  if (a.rank() < 2 || b.rank() < 2 || a.shape.back() != b.shape[b.rank() - 2]) {
    return Invalid("matrices ", ToString(a.shape), " and ", ToString(b.shape),
                   " cannot be multiplied");
  }
  return BroadcastShape(Subshape(a.shape, 0, a.rank() - 2), Subshape(b.shape, 0, b.rank() - 2));
}

// Checks the weights against the image, and sets the filter size.
absl::StatusOr<ImageShape> MatchWeights(const Tensor& image, const Tensor& weights,
                                        WindowOptions& options) {
  ASSIGN_OR_RETURN(const ImageShape shape, ImageShape::From(image.shape));
  const int rank = image.rank();
  const bool fits = weights.rank() == rank && weights.count() > 0 && shape.channels > 0 &&
                    shape.channels % weights.shape[rank - 2] == 0 &&
                    weights.shape.back() % (shape.channels / weights.shape[rank - 2]) == 0;
  if (!fits)
    return Invalid("weights ", ToString(weights.shape), " do not fit an input of ",
                   ToString(image.shape));
  options.filter = ToSpatial(Subshape(weights.shape, 0, rank - 2));
  return shape;
}

Tensor ConvolveWindow(const Tensor& image, const ImageShape& shape, const Tensor& weights,
                      const Window& window) {
  GraphBuilder& builder = *image.builder;
  Convolution convolution{window, shape.batch, shape.channels, weights.shape.back(),
                          shape.channels / weights.shape[weights.rank() - 2]};
  const Shape output =
      ImageShape{shape.batch, window.Each(&WindowAxis::output), convolution.out_channels}.ToShape(
          image.rank());
  const DataType type = StorageOf(image.arithmetic());
  if (image.count() == 0) return Full(builder, type, output, {});

  Tensor source = WithContiguousRows(image, shape.channels);
  if (convolution.groups == shape.channels && convolution.groups > 1) {
    // Repeating each channel turns a depth multiplier into plain depthwise.
    const int64_t multiplier = convolution.out_channels / shape.channels;
    source = Broadcast(InsertAxis(source, source.rank()), Join(source.shape, {multiplier}));
    convolution.in_channels = convolution.groups = convolution.out_channels;
  }
  return builder.Compute(convolution, {source, AsWeights(weights)}, type, output);
}

}  // namespace

Tensor MatrixProduct(const Tensor& a, const Tensor& b) {
  GraphBuilder& builder = *a.builder;
  const absl::StatusOr<Shape> batch = ProductBatch(a, b);
  if (!builder.Check(batch.status())) return a;
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  const int64_t cols = b.shape.back();
  const Shape shape = Join(*batch, {rows, cols});
  const DataType type = StorageOf(a.arithmetic());
  if (a.count() == 0 || b.count() == 0) return Full(builder, type, shape, {});

  const Tensor left = Broadcast(WithContiguousRows(a, depth), Join(*batch, {rows, depth}));
  if (b.count() == depth * cols) {
    return builder.Compute(MatMul{1, left.count() / depth, depth, cols}, {left, AsWeights(b)}, type,
                           shape);
  }
  const Tensor right = Broadcast(AsWeights(b), Join(*batch, {depth, cols}));
  return builder.Compute(MatMul{ElementCount(*batch), rows, depth, cols}, {left, right}, type,
                         shape);
}

Tensor Convolve(const Tensor& image, const Tensor& weights, WindowOptions options) {
  const absl::StatusOr<ImageShape> shape = MatchWeights(image, weights, options);
  if (!image.builder->Check(shape.status())) return image;
  const absl::StatusOr<Window> window = SlideWindow(shape->size, options);
  if (!image.builder->Check(window.status())) return image;
  return ConvolveWindow(image, *shape, weights, *window);
}

// Output `q * stride + phase` only meets the taps `j * stride + phase`. So all
// phases are the output channels of one small ordinary convolution, and a view
// interleaves them. No multiply is spent on the gaps between input pixels.
Tensor ConvolveTransposed(const Tensor& image, const Tensor& weights, WindowOptions options,
                          const Spatial& output) {
  GraphBuilder& builder = *image.builder;
  const absl::StatusOr<ImageShape> shape = MatchWeights(image, weights, options);
  if (!builder.Check(shape.status())) return image;
  const absl::StatusOr<Window> forward = SlideWindow(output, options);
  if (!builder.Check(forward.status())) return image;
  const int64_t channels = weights.shape.back();

  Window window;
  PadAmounts filter_padding(kSpatialAxes + 2);
  Shape split_filter;
  Shape interleaved = {shape->batch};
  SliceRanges crop = {{.count = shape->batch}};
  for (int i = 0; i < kSpatialAxes; ++i) {
    const WindowAxis& axis = forward->axes[i];
    const int64_t taps = CeilDiv(axis.span(), axis.stride);
    const int64_t skipped = axis.before / axis.stride;
    const int64_t blocks = CeilDiv(axis.before + axis.input, axis.stride) - skipped;
    window.axes[i] = {
        .input = shape->size[i], .output = blocks, .filter = taps, .before = taps - 1 - skipped};
    filter_padding[i] = {.after = taps * axis.stride - axis.span(), .between = axis.dilation - 1};
    split_filter = Join(split_filter, {taps, axis.stride});
    interleaved.push_back(blocks * axis.stride);
    crop.push_back({axis.before % axis.stride, axis.input});
  }
  interleaved.push_back(channels);
  crop.push_back({.count = channels});

  const Shape filter(options.filter.begin(), options.filter.end());
  Tensor phased = PadWith(Reshape(weights, Join(filter, {shape->channels, channels})),
                          filter_padding, builder.Scalar(weights.type, {}));
  phased = Transpose(Reshape(phased, Join(split_filter, {shape->channels, channels})),
                     {0, 2, 4, 6, 1, 3, 5, 7});
  for (int i = 0; i < kSpatialAxes; ++i) phased = Reverse(phased, i);
  const Shape phases = Subshape(phased.shape, 4, 8);
  phased = Reshape(phased, Join(Subshape(phased.shape, 0, 4), {ElementCount(phases)}));
  if (!builder.status().ok()) return image;

  const Tensor blocks = ConvolveWindow(Reshape(image, shape->ToShape(5)), *shape, phased, window);
  const Tensor pixels = Transpose(Reshape(blocks, Join(Subshape(blocks.shape, 0, 4), phases)),
                                  {0, 1, 4, 2, 5, 3, 6, 7});
  return Reshape(Slice(Reshape(pixels, interleaved), crop),
                 ImageShape{shape->batch, output, channels}.ToShape(image.rank()));
}

}  // namespace litegpu
