#include "common/builder/ops/linear.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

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

// Along an axis of a transposed convolution, output `block * stride + phase` meets only some taps.
// These are neighbouring phases that meet equally many, one further tap for each phase.
struct Phases {
  int64_t first = 0;
  int64_t count = 1;
  int64_t first_tap = 0;
  int64_t taps = 0;
  int64_t tap_step = 1;
  // The input that the first tap meets is this many before the block, and the next `dilation` more.
  int64_t delay = 0;
  int64_t dilation = 1;
};

std::vector<Phases> SplitPhases(const WindowAxis& axis) {
  const int64_t stride = axis.stride;
  if (axis.dilation == 1) {
    const int64_t longer = axis.filter % stride;
    std::vector<Phases> runs = {{longer, stride - longer, longer, axis.filter / stride, stride}};
    if (longer > 0) runs.push_back({0, longer, 0, axis.filter / stride + 1, stride});
    return runs;
  }
  const int64_t common = std::gcd(stride, axis.dilation);
  const int64_t step = stride / common;
  std::vector<Phases> runs;
  runs.reserve(stride);
  for (int64_t phase = 0; phase < stride; ++phase) runs.push_back({.first = phase});
  for (int64_t tap = 0; tap < std::min(step, axis.filter); ++tap) {
    const int64_t phase = tap * axis.dilation % stride;
    const int64_t delay = tap * axis.dilation / stride;
    runs[phase] = {
        phase, 1, tap, CeilDiv(axis.filter - tap, step), step, delay, axis.dilation / common};
  }
  return runs;
}

int64_t SkippedBlocks(const WindowAxis& forward) { return forward.before / forward.stride; }

int64_t BlockCount(const WindowAxis& forward) {
  return CeilDiv(forward.before + forward.input, forward.stride) - SkippedBlocks(forward);
}

// Some phases of a transposed convolution, as the output channels of an ordinary one:
// [batch, blocks..., phases..., channels]. `image` and `weights` have three spatial axes.
Tensor ConvolvePhases(Tensor image, const Tensor& weights, const Window& forward,
                      const std::array<Phases, kSpatialAxes>& phases) {
  const Dims strides = DenseStrides(weights.shape);
  Window window;
  int64_t last_tap = 0;
  Shape view_shape = {0, 0, 0, weights.shape[3], 0, 0, 0, weights.shape[4]};
  Dims view_strides = {0, 0, 0, strides[3], strides[0], strides[1], strides[2], 1};
  for (int i = 0; i < kSpatialAxes; ++i) {
    const Phases& run = phases[i];
    const int64_t before =
        (run.taps - 1) * run.dilation + run.delay - SkippedBlocks(forward.axes[i]);
    const int64_t unread = std::clamp<int64_t>(run.taps > 0 ? -before : 0, 0, image.shape[i + 1]);
    image = SliceAxis(image, i + 1, unread, image.shape[i + 1] - unread);
    window.axes[i] = {.input = image.shape[i + 1],
                      .output = BlockCount(forward.axes[i]),
                      .filter = run.taps,
                      .dilation = run.dilation,
                      .before = before + unread};
    last_tap += (run.first_tap + (run.taps - 1) * run.tap_step) * strides[i];
    view_shape[i] = run.taps;
    view_shape[i + 4] = run.count;
    view_strides[i] = -run.tap_step * strides[i];
  }
  const Spatial blocks = window.Each(&WindowAxis::output);
  const Shape channels = Subshape(view_shape, 4, 8);
  const Shape shape = Join({image.shape[0], blocks[0], blocks[1], blocks[2]}, channels);
  if (window.taps() == 0) return Full(*image.builder, StorageOf(image.arithmetic()), shape, {});
  const Tensor filter = Reshape(Restride(weights, last_tap, view_shape, view_strides),
                                Join(Subshape(view_shape, 0, 4), {ElementCount(channels)}));
  const ImageShape input = {image.shape[0], window.Each(&WindowAxis::input), image.shape[4]};
  return Reshape(ConvolveWindow(image, input, filter, window), shape);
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

// No multiply is spent on the gaps between input pixels, nor on a tap that the filter lacks. So a
// NaN or an infinity reaches only the outputs that it should.
Tensor ConvolveTransposed(const Tensor& image, const Tensor& weights, WindowOptions options,
                          const Spatial& output) {
  GraphBuilder& builder = *image.builder;
  const absl::StatusOr<ImageShape> shape = MatchWeights(image, weights, options);
  if (!builder.Check(shape.status())) return image;
  const absl::StatusOr<Window> forward = SlideWindow(output, options);
  if (!builder.Check(forward.status())) return image;
  const int64_t channels = weights.shape.back();

  // The blocks and phases of each axis, interleaved, and the part of that which is the output.
  Shape split = {shape->batch};
  Shape interleaved = {shape->batch};
  SliceRanges crop = {{.count = shape->batch}};
  for (const WindowAxis& axis : forward->axes) {
    split = Join(split, {BlockCount(axis), axis.stride});
    interleaved.push_back(BlockCount(axis) * axis.stride);
    crop.push_back({axis.before % axis.stride, axis.input});
  }
  split.push_back(channels);
  interleaved.push_back(channels);
  crop.push_back({.count = channels});

  const Tensor volume = Reshape(image, shape->ToShape(5));
  const Tensor filter = Reshape(weights, {options.filter[0], options.filter[1], options.filter[2],
                                          shape->channels, channels});
  // With dilation, each phase is a convolution of its own.
  constexpr int64_t kMostDilatedPhases = 1 << 10;
  if (builder.Check(CheckShape(split)) && options.dilation != Spatial{1, 1, 1} &&
      forward->Product(&WindowAxis::stride) > kMostDilatedPhases) {
    builder.Check(Unsupported("with dilation, strides with a product of up to ", kMostDilatedPhases,
                              " are supported"));
  }
  if (!builder.status().ok()) return image;
  const Dims step = DenseStrides(split);
  const Dims places = {step[0], step[1], step[3], step[5], step[2], step[4], step[6], step[7]};
  std::vector<GraphBuilder::Part> parts;
  for (const Phases& z : SplitPhases(forward->axes[0])) {
    for (const Phases& y : SplitPhases(forward->axes[1])) {
      for (const Phases& x : SplitPhases(forward->axes[2])) {
        const Tensor part = ConvolvePhases(volume, filter, *forward, {z, y, x});
        const int64_t offset = z.first * step[2] + y.first * step[4] + x.first * step[6];
        parts.push_back({part, View::Strided(offset, part.shape, places)});
      }
    }
  }
  if (!builder.status().ok()) return image;
  const Tensor pixels = parts.size() == 1 ? Transpose(parts[0].tensor, {0, 1, 4, 2, 5, 3, 6, 7})
                                          : builder.Assemble(parts, parts[0].tensor.type, split);
  return Reshape(Slice(Reshape(pixels, interleaved), crop),
                 ImageShape{shape->batch, output, channels}.ToShape(image.rank()));
}

}  // namespace litegpu
