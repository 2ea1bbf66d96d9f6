#include "common/builder/ops/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

struct Tap {
  int64_t position;
  double weight;
};

int64_t TapCount(Interpolation interpolation) {
  if (interpolation == Interpolation::kNearest) return 1;
  return interpolation == Interpolation::kLinear ? 2 : 4;
}

// Keys' cubic convolution kernel.
double CubicWeight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

// TensorFlow rounds the fraction to 1/1024. With half-pixel centres it uses
// a = -0.5 and drops the taps outside; otherwise -0.75, repeating the edge.
std::vector<Tap> CubicTaps(float source, int64_t input, bool half_pixel_centers) {
  const float whole = std::floor(source);
  const double fraction = std::rint((source - whole) * 1024) / 1024;
  std::vector<Tap> taps;
  double total = 0;
  for (int i = -1; i <= 2; ++i) {
    const int64_t position = static_cast<int64_t>(whole) + i;
    const bool dropped = half_pixel_centers && (position < 0 || position >= input);
    taps.push_back(
        {position,
         dropped ? 0 : CubicWeight(std::abs(i - fraction), half_pixel_centers ? -0.5 : -0.75)});
    total += taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

// Coordinates are computed in float on the host, as LiteRT's kernels compute
// them, so that every device picks the same pixels.
std::vector<Tap> TapsOf(int64_t index, int64_t input, int64_t output,
                        const ResizeOptions& options) {
  const int64_t corner = options.align_corners && output > 1 ? 1 : 0;
  const float scale = static_cast<float>(input - corner) / static_cast<float>(output - corner);
  const float half = options.half_pixel_centers ? 0.5F : 0.0F;
  const float scaled = (static_cast<float>(index) + half) * scale;
  if (options.interpolation == Interpolation::kNearest) {
    return {
        {static_cast<int64_t>(options.align_corners ? std::round(scaled) : std::floor(scaled)), 1}};
  }
  const float source = scaled - half;
  if (options.interpolation == Interpolation::kCubic)
    return CubicTaps(source, input, options.half_pixel_centers);
  const float whole = std::max(std::floor(source), 0.0F);
  return {{static_cast<int64_t>(whole), 1 - (source - whole)},
          {static_cast<int64_t>(std::ceil(source)), source - whole}};
}

std::vector<Tap> FixedPointTaps(int64_t index, int64_t input, int64_t output,
                                const ResizeOptions& options) {
  constexpr int64_t kOne = 1 << 10;
  const int64_t corner = options.align_corners && output > 1 ? 1 : 0;
  const int64_t scale = (kOne * (input - corner) + (output - corner) / 2) / (output - corner);
  const int64_t source = index * scale + (options.half_pixel_centers ? scale / 2 - kOne / 2 : 0);
  const int64_t low = std::max<int64_t>(source / kOne, 0);
  const auto fraction = static_cast<double>(source - low * kOne);
  return {{low, kOne - fraction}, {(source + kOne - 1) / kOne, fraction}};
}

// The near and the far tap of each output along an axis.
struct LinearTaps {
  LinearTaps(int64_t input, int64_t output, const ResizeOptions& options) {
    for (int64_t index = 0; index < output; ++index) {
      const std::vector<Tap> taps = TapsOf(index, input, output, options);
      for (size_t side = 0; side < 2; ++side) {
        positions[side].push_back(taps[side].position);
        weights[side].push_back(taps[side].weight);
        short_weights &= std::fmod(taps[side].weight, 0x1p-7) == 0;
      }
    }
  }

  std::array<Dims, 2> positions;
  std::array<std::vector<double>, 2> weights;
  bool short_weights = true;
};

using TapFunction = std::vector<Tap> (*)(int64_t index, int64_t input, int64_t output,
                                         const ResizeOptions& options);

Tensor ResizeWith(TapFunction taps_of, const Tensor& image, const Dims& size,
                  const ResizeOptions& options) {
  // The tables are made on the host.
  constexpr int64_t kLongestAxis = 1 << 22;
  GraphBuilder& builder = *image.builder;
  const absl::StatusOr<ImageShape> input = ImageShape::From(image.shape);
  const absl::StatusOr<Shape> shape = ResizeShape(image.shape, size);
  if (!builder.Check(input.status()) || !builder.Check(shape.status())) return image;
  if (std::ranges::max(size) > kLongestAxis) {
    builder.Check(
        Unsupported("the size ", ToString(size), " is above ", kLongestAxis, " along an axis"));
    return image;
  }

  Resample resample{input->batch, input->batch, input->size, ToSpatial(size), {}, input->channels};
  Dims positions;
  std::vector<Number> weights;
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    const bool absent = axis < kSpatialAxes - Rank(size);
    resample.taps[axis] = absent ? 1 : TapCount(options.interpolation);
    for (int64_t index = 0; index < resample.output[axis]; ++index) {
      for (const Tap& tap :
           absent ? std::vector<Tap>{{0, 1}}
                  : taps_of(index, resample.input[axis], resample.output[axis], options)) {
        positions.push_back(tap.position);
        weights.push_back(NumberOf(tap.weight));
      }
    }
  }
  const bool copies = options.interpolation == Interpolation::kNearest;
  const DataType type = copies ? image.type : StorageOf(image.arithmetic());
  const Shape table = {resample.batch, resample.TableSize()};
  return builder.Compute(
      resample,
      {WithContiguousRows(image, input->channels), Broadcast(builder.Integers(positions), table),
       Broadcast(builder.FromNumbers(copies ? DataType::kFloat32 : type, {table[1]}, weights),
                 table)},
      type, *shape);
}

}  // namespace

Tensor Resize(const Tensor& image, const Dims& size, const ResizeOptions& options) {
  return ResizeWith(TapsOf, image, size, options);
}

Tensor ResizeFixedPoint(const Tensor& image, const Dims& size, const ResizeOptions& options) {
  return ResizeWith(FixedPointTaps, image, size, options);
}

Tensor ResizeBytes(const Tensor& image, const Dims& size, const ResizeOptions& options) {
  GraphBuilder& builder = *image.builder;
  const auto widened = [&](const Tensor& bytes) {
    return builder.Widen([&] { return Cast(bytes, DataType::kFloat32); });
  };
  Tensor sum = Resize(widened(image), size, options);
  if (!builder.status().ok()) return sum;
  const LinearTaps rows(image.shape[1], size[0], options);
  const LinearTaps cols(image.shape[2], size[1], options);
  // If a float holds every step exactly, their order does not matter, and one kernel does.
  if (!rows.short_weights || !cols.short_weights) {
    const auto pixels = [&](int row) {
      return GatherAxis(image, 1, builder.Integers(rows.positions[row]));
    };
    const std::array<Tensor, 2> lines = {pixels(0), pixels(1)};
    const auto term = [&](int row, int col) {
      return widened(GatherAxis(lines[row], 2, builder.Integers(cols.positions[col]))) *
             Reshape(builder.Floats(rows.weights[row]), {size[0], 1, 1}) *
             Reshape(builder.Floats(cols.weights[col]), {size[1], 1});
    };
    // A finite product is unchanged by Finite, which keeps compilers from fusing it with the sum.
    sum = Finite(term(0, 0)) + Finite(term(1, 0)) + Finite(term(0, 1)) + Finite(term(1, 1));
  }
  return Cast(sum + 0.5, DataType::kUint8);
}

Tensor CropAndResize(const Tensor& images, const Tensor& boxes, const Tensor& sources,
                     const Dims& size, Interpolation interpolation, float outside) {
  GraphBuilder& builder = *images.builder;
  if (images.rank() != 4 || boxes.shape != Shape{sources.count(), 4}) {
    builder.Check(Invalid("boxes ", ToString(boxes.shape), " and indices ", ToString(sources.shape),
                          " do not fit images ", ToString(images.shape)));
  }
  if (!builder.Check(ResizeShape(images.shape, size).status())) return images;
  const int64_t count = sources.count();
  const int64_t taps = TapCount(interpolation);

  // The images' batch is the first spatial axis, where each box has one tap.
  std::vector<Tensor> positions = {Reshape(Cast(sources, DataType::kInt32), {count, 1})};
  std::vector<Tensor> weights = {Full(builder, DataType::kFloat32, {count, 1}, NumberOf(1))};
  std::vector<Tensor> inside;
  for (int axis = 0; axis < 2; ++axis) {
    const auto last = static_cast<double>(images.shape[axis + 1] - 1);
    const Tensor low = SliceAxis(boxes, 1, axis, 1);
    const Tensor high = SliceAxis(boxes, 1, axis + 2, 1);
    const Tensor steps = Cast(Positions(builder, size[axis]), DataType::kFloat32);
    const Tensor source =
        size[axis] == 1
            ? 0.5 * (low + high) * last
            : low * last + steps * ((high - low) * last / static_cast<double>(size[axis] - 1));
    inside.push_back(And(LessEqual(0, source), LessEqual(source, last)));
    const Tensor whole = Apply(taps == 1 ? Opcode::kRoundAway : Opcode::kFloor, source);
    const Tensor pixels = taps == 1 ? whole : Stack({whole, Apply(Opcode::kCeil, source)}, 2);
    const Tensor shares = taps == 1 ? Full(builder, DataType::kFloat32, source.shape, NumberOf(1))
                                    : Stack({1 - (source - whole), source - whole}, 2);
    positions.push_back(Reshape(Cast(pixels, DataType::kInt32), {count, size[axis] * taps}));
    weights.push_back(Reshape(shares, {count, size[axis] * taps}));
  }
  const Resample resample{
      count,          1, ToSpatial(Subshape(images.shape, 0, 3)), ToSpatial(size), {1, taps, taps},
      images.shape[3]};
  const Tensor crops = builder.Compute(resample, {images, Concat(positions, 1), Concat(weights, 1)},
                                       DataType::kFloat32, Join({count}, size, {images.shape[3]}));
  return Select(
      And(Reshape(inside[0], {count, size[0], 1, 1}), Reshape(inside[1], {count, 1, size[1], 1})),
      crops, outside);
}

// Each point is a crop of one pixel. The images get a border of zeros, and far points read that.
Tensor SampleLinearly(const Tensor& images, const Tensor& x, const Tensor& y) {
  GraphBuilder& builder = *images.builder;
  if (images.rank() != 4 || x.rank() != 3 || x.shape != y.shape || x.shape[0] != images.shape[0])
    builder.Check(
        Invalid("points ", ToString(x.shape), " do not fit images ", ToString(images.shape)));
  if (!builder.status().ok()) return images;
  const Tensor framed = PadWith(images, {{}, {1, 1}, {1, 1}, {}}, builder.Scalar(images.type, {}));

  // A point's table has an entry for its image, then two for y and two for x.
  const Tensor entry = Positions(builder, 5);
  const Tensor is_y = Less(entry, 3);
  const Tensor place = Select(is_y, InsertAxis(y, 3), InsertAxis(x, 3));
  const Tensor size =
      Select(is_y, static_cast<double>(images.shape[1]), static_cast<double>(images.shape[2]));
  const Tensor near = And(Less(-1, place), Less(place, size));
  const Tensor whole = Apply(Opcode::kFloor, place);
  const Tensor far_tap = Equal(And(entry, 1), 0);
  const Tensor positions = Select(Equal(entry, 0), Positions(builder, images.shape[0], 0, 4),
                                  Select(near, Cast(whole, DataType::kInt32) + 1 + far_tap, 0));
  const Tensor share = Select(near, place - whole, 0);
  const Tensor weights = Select(Equal(entry, 0), 1, Select(far_tap, share, 1 - share));
  const Resample resample{x.count(), 1,         ToSpatial(Subshape(framed.shape, 0, 3)),
                          {1, 1, 1}, {1, 2, 2}, images.shape[3]};
  return builder.Compute(resample, {framed, positions, weights}, DataType::kFloat32,
                         Join(x.shape, {images.shape[3]}));
}

}  // namespace litegpu
