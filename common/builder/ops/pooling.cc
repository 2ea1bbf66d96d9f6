#include "common/builder/ops/pooling.h"

#include <algorithm>

#include "common/base/integers.h"
#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"
#include "common/builder/ops/reduction.h"

namespace litegpu {

namespace {

struct Sliding {
  Shape Output(int rank, int64_t channels) const {
    return ImageShape{image.batch, window.Each(&WindowAxis::output), channels}.ToShape(rank);
  }

  ImageShape image;
  Window window;
};

absl::StatusOr<Sliding> Slide(const Tensor& image, const WindowOptions& options) {
  Sliding sliding;
  ASSIGN_OR_RETURN(sliding.image, ImageShape::From(image.shape));
  ASSIGN_OR_RETURN(sliding.window, SlideWindow(sliding.image.size, options));
  return sliding;
}

}  // namespace

Tensor PoolWindows(const Tensor& image, Combine combine, const WindowOptions& options) {
  const absl::StatusOr<Sliding> sliding = Slide(image, options);
  if (!image.builder->Check(sliding.status())) return image;
  const auto& [shape, window] = *sliding;
  const Shape output = sliding->Output(image.rank(), shape.channels);
  if (window.output_pixels() == 1 && window.taps() == window.input_pixels() && !window.padded()) {
    return Reshape(
        ReduceAxes(Reshape(image, {shape.batch, window.taps(), shape.channels}), combine, {1}),
        output);
  }
  DataType type = combine == Combine::kSum ? StorageOf(image.arithmetic()) : image.type;
  if (GivesPosition(combine)) type = DataType::kInt32;
  if (image.count() == 0) return Full(*image.builder, type, output, {});
  return image.builder->Compute(Pool{combine, window, shape.batch, shape.channels},
                                {WithContiguousRows(image, shape.channels)}, type, output);
}

Tensor TapsInside(const Tensor& image, const WindowOptions& options) {
  GraphBuilder& builder = *image.builder;
  const absl::StatusOr<Sliding> sliding = Slide(image, options);
  Tensor taps = builder.Scalar(DataType::kInt32, NumberOf(1));
  if (!builder.Check(sliding.status())) return taps;
  for (int i = kSpatialAxes + 2 - image.rank(); i < kSpatialAxes; ++i) {
    const WindowAxis& axis = sliding->window.axes[i];
    Dims counts;
    for (int64_t o = 0; o < axis.output; ++o) {
      const int64_t start = o * axis.stride - axis.before;
      const int64_t first = CeilDiv(std::max<int64_t>(-start, 0), axis.dilation);
      counts.push_back(std::min(axis.filter, CeilDiv(axis.input - start, axis.dilation)) - first);
    }
    if (std::ranges::count(counts, axis.filter) == axis.output) counts = {axis.filter};
    taps = taps * Reshape(builder.Integers(counts),
                          Join({std::ssize(counts)}, Shape(kSpatialAxes - i, 1)));
  }
  return taps;
}

Tensor AveragePool(const Tensor& image, const WindowOptions& options) {
  return PoolWindows(image, Combine::kSum, options) /
         Cast(TapsInside(image, options), DataType::kFloat32);
}

Tensor Unpool(const Tensor& image, const Tensor& positions, const WindowOptions& options) {
  GraphBuilder& builder = *image.builder;
  const absl::StatusOr<ImageShape> shape = ImageShape::From(image.shape);
  if (!builder.Check(shape.status())) return image;
  const absl::StatusOr<Spatial> output = TransposedOutputSize(shape->size, options);
  if (!builder.Check(output.status())) return image;
  if (options.filter != options.stride)
    builder.Check(Unsupported("the filter and the stride differ; unpooling needs them equal"));

  Shape pixels = {shape->batch};
  Shape taps;
  for (int i = 0; i < kSpatialAxes; ++i) {
    pixels = Join(pixels, {shape->size[i], 1});
    taps = Join(taps, {options.filter[i], 1});
  }
  pixels.push_back(shape->channels);
  if (!builder.Check(CheckShape(taps))) return image;
  const Tensor chosen =
      Equal(Reshape(positions, pixels), Reshape(Positions(builder, ElementCount(taps)), taps));
  return Reshape(Select(chosen, Reshape(image, pixels), 0),
                 ImageShape{shape->batch, *output, shape->channels}.ToShape(image.rank()));
}

Tensor Patches(const Tensor& image, const WindowOptions& options) {
  const absl::StatusOr<Sliding> sliding = Slide(image, options);
  if (!image.builder->Check(sliding.status())) return image;
  const auto& [shape, window] = *sliding;
  PadAmounts amounts(kSpatialAxes + 2);
  for (int i = 0; i < kSpatialAxes; ++i)
    amounts[i + 1] = {window.axes[i].before, std::max<int64_t>(window.axes[i].after(), 0)};
  const Tensor padded = PadWith(Reshape(image, shape.ToShape(kSpatialAxes + 2)), amounts,
                                image.builder->Scalar(image.type, {}));

  const Dims dense = DenseStrides(padded.shape);
  Shape sizes(2 * kSpatialAxes + 2, shape.channels);
  Dims strides(sizes.size(), 1);
  sizes[0] = shape.batch;
  strides[0] = dense[0];
  for (int i = 0; i < kSpatialAxes; ++i) {
    sizes[1 + i] = window.axes[i].output;
    strides[1 + i] = dense[1 + i] * window.axes[i].stride;
    sizes[1 + kSpatialAxes + i] = window.axes[i].filter;
    strides[1 + kSpatialAxes + i] = dense[1 + i] * window.axes[i].dilation;
  }
  return Reshape(Restride(padded, 0, sizes, strides),
                 sliding->Output(image.rank(), window.taps() * shape.channels));
}

}  // namespace litegpu
