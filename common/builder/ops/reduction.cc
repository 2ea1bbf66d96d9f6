#include "common/builder/ops/reduction.h"

#include <algorithm>
#include <limits>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

Tensor ReduceAxes(const Tensor& x, Combine combine, const Dims& axes) {
  GraphBuilder& builder = *x.builder;
  const absl::StatusOr<Shape> shape = ReduceShape(x.shape, axes, /*keep_dims=*/true);
  if (!builder.Check(shape.status())) return x;
  const bool picks = combine == Combine::kMin || combine == Combine::kMax;
  const DataType type = GivesPosition(combine) ? DataType::kInt32
                        : picks                ? x.type
                                               : StorageOf(x.arithmetic());
  if (x.count() == 0) {
    if (picks)
      return Full(builder, type, *shape, combine == Combine::kMin ? Highest(type) : Lowest(type));
    return Full(builder, type, *shape, NumberOf(combine == Combine::kProduct ? 1 : 0));
  }
  if (*shape == x.shape)
    return GivesPosition(combine) ? Full(builder, type, *shape, {}) : Cast(x, type);

  // Kept axes that are stored inside the last reduced one stay inner.
  Dims outer;
  Dims reduced;
  Dims inner;
  for (const int64_t axis : StorageOrder(x)) {
    if ((*shape)[axis] == x.shape[axis]) {
      inner.push_back(axis);
    } else {
      reduced.push_back(axis);
      outer = Join(outer, inner);
      inner.clear();
    }
  }
  const Dims order = Join(outer, reduced, inner);
  const Tensor source = Transpose(x, order);
  const Shape outer_shape = Subshape(source.shape, 0, Rank(outer));
  const Shape inner_shape = Subshape(source.shape, x.rank() - Rank(inner), x.rank());
  const Reduce reduce{combine, ElementCount(outer_shape), x.count() / ElementCount(*shape),
                      ElementCount(inner_shape)};
  const Tensor result = builder.Compute(reduce, {source}, type,
                                        Join(outer_shape, Shape(reduced.size(), 1), inner_shape));
  return Transpose(result, InversePermutation(order));
}

Tensor Mean(const Tensor& x, const Dims& axes) {
  Tensor sum = ReduceAxes(x, Combine::kSum, axes);
  if (x.count() == 0) return IsFloat(x.type) ? sum + std::numeric_limits<double>::quiet_NaN() : sum;
  const int64_t length = x.count() / std::max<int64_t>(sum.count(), 1);
  return sum / static_cast<double>(length);
}

Tensor NormalizeRows(const Tensor& x, Norm norm, float parameter) {
  if (x.count() == 0) return x;
  const int64_t cols = x.shape.empty() ? 1 : x.shape.back();
  return x.builder->Compute(Normalize{norm, x.count() / cols, cols, parameter}, {x},
                            DataType::kFloat32, x.shape);
}

Tensor TopPositions(const Tensor& x, int64_t k) {
  if (x.shape.empty() || k < 0 || k > x.shape.back()) {
    x.builder->Check(Invalid("the last axis of ", ToString(x.shape), " has no top ", k));
    return x.builder->Placeholder(DataType::kInt32, x.shape);
  }
  const Shape rows = Subshape(x.shape, 0, x.rank() - 1);
  return x.builder->Compute(TopK{ElementCount(rows), x.shape.back(), k}, {x}, DataType::kInt32,
                            Join(rows, {k}));
}

Tensor RunningSum(const Tensor& x, int axis, bool exclusive) {
  if (x.count() == 0) return x;
  const int64_t outer = ElementCount(Subshape(x.shape, 0, axis));
  const int64_t length = x.shape[axis];
  return x.builder->Compute(Scan{outer, length, x.count() / outer / length, exclusive}, {x},
                            StorageOf(x.arithmetic()), x.shape);
}

}  // namespace litegpu
