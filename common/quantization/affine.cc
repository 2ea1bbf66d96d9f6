#include "common/quantization/affine.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// One value, or a list along the quantised axis that broadcasts to `like`.
Tensor AlongAxis(const Tensor& list, const Affine& affine, const Tensor& like) {
  if (list.count() == 1) return Reshape(list, {});
  return Reshape(list, Join({list.count()}, Shape(std::max(like.rank() - 1 - affine.axis, 0), 1)));
}

Tensor Scales(const Affine& affine, const Tensor& like) {
  return AlongAxis(like.builder->Floats({affine.scales.begin(), affine.scales.end()}), affine,
                   like);
}

Tensor ZeroPoints(const Affine& affine, const Tensor& like, DataType type) {
  const Dims& points = affine.zero_points;
  const bool same = std::ranges::count(points, points[0]) == std::ssize(points);
  return AlongAxis(like.builder->Integers(same ? Dims{points[0]} : points, type), affine, like);
}

// For each element of `shape`, its block's entry in `table`.
Tensor OverBlocks(const Tensor& table, const Shape& block, const Shape& shape) {
  Shape once;
  Shape repeated;
  Shape whole;
  SliceRanges inside;
  for (int axis = 0; axis < Rank(shape); ++axis) {
    const int64_t blocks = table.shape[axis];
    const int64_t size = blocks == 1 ? shape[axis] : block[axis];
    once = Join(once, {blocks, 1});
    repeated = Join(repeated, {blocks, size});
    whole.push_back(blocks * size);
    inside.push_back({.count = shape[axis]});
  }
  return Slice(Reshape(Broadcast(Reshape(table, once), repeated), whole), inside);
}

}  // namespace

absl::Status Affine::Check(DataType type, const Shape& shape) const {
  const auto count = std::ssize(scales);
  if (count != 1 && (axis < 0 || axis >= Rank(shape) || count != shape[axis])) {
    return Invalid("it has ", count, " scales for axis ", axis, " of ", ToString(shape));
  }
  if (count == 0 || (zero_points.size() != 1 && std::ssize(zero_points) != count)) {
    return Invalid("it has ", zero_points.size(), " zero points for ", count, " scales");
  }
  for (const float scale : scales) {
    if (!std::isfinite(scale) || scale <= 0)
      return Invalid("it has the scale ", scale, "; scales must be positive and finite");
  }
  for (const int64_t point : zero_points) {
    if (point < Lowest(type).integer || point > Highest(type).integer)
      return Invalid("its zero point ", point, " is outside ", Name(type));
  }
  return absl::OkStatus();
}

Tensor Center(const Tensor& stored, const Affine& affine) {
  if (std::ranges::all_of(affine.zero_points, [](int64_t point) { return point == 0; }))
    return stored;
  const Tensor points = ZeroPoints(affine, stored, StorageOf(stored.arithmetic()));
  return stored.builder->Widen([&] { return stored - points; });
}

Tensor Dequantize(const Tensor& stored, const Affine& affine) {
  const Tensor scales = Scales(affine, stored);
  return stored.builder->Widen(
      [&] { return Cast(Center(stored, affine), DataType::kFloat32) * scales; });
}

Tensor DequantizeBlocks(const Tensor& stored, const Shape& block, const Tensor& scales,
                        const std::optional<Tensor>& zero_points) {
  const Tensor factors = OverBlocks(scales, block, stored.shape);
  const std::optional<Tensor> points =
      zero_points ? std::optional(OverBlocks(*zero_points, block, stored.shape)) : std::nullopt;
  return stored.builder->Widen([&] {
    const Tensor steps = Cast(stored, DataType::kFloat32);
    return (points ? steps - Cast(*points, DataType::kFloat32) : steps) * factors;
  });
}

Tensor Quantize(const Tensor& real, const Affine& affine, DataType type) {
  const Tensor steps = Apply(Opcode::kRoundAway, real / Scales(affine, real)) +
                       ZeroPoints(affine, real, DataType::kFloat32);
  return Cast(steps, type);
}

}  // namespace litegpu
