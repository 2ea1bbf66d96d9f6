#include "common/builder/ops/indexing.h"

#include <algorithm>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// Kernels take 32-bit indices. A wider one that is out of range must stay so.
Tensor AsIndices(const Tensor& indices) {
  if (indices.arithmetic() == Arithmetic::kInt) return indices;
  return Narrow(Clamp(indices, -1, kMaxElements), DataType::kInt32);
}

Tensor FittingStart(const Tensor& x, const Tensor& update, const Tensor& starts, int axis) {
  const auto room = static_cast<double>(x.shape[axis] - update.shape[axis]);
  return Narrow(Clamp(Take(starts, 0, axis), 0, room), DataType::kInt32);
}

}  // namespace

Tensor GatherAxis(const Tensor& x, int axis, const Tensor& indices, int batch_axes) {
  GraphBuilder& builder = *x.builder;
  if (axis >= x.rank() || batch_axes > std::min(axis, indices.rank()) ||
      Subshape(x.shape, 0, batch_axes) != Subshape(indices.shape, 0, batch_axes)) {
    builder.Check(Invalid("indices ", ToString(indices.shape), " with ", batch_axes,
                          " batch axes do not fit axis ", axis, " of ", ToString(x.shape)));
    return x;
  }
  const Shape picked = Subshape(indices.shape, batch_axes, indices.rank());
  const Shape inner = Subshape(x.shape, axis + 1, x.rank());
  const Shape shape = Join(Subshape(x.shape, 0, axis), picked, inner);
  if (x.count() == 0) return Full(builder, x.type, shape, {});
  const Gather gather{ElementCount(Subshape(x.shape, 0, batch_axes)),
                      ElementCount(Subshape(x.shape, batch_axes, axis)), x.shape[axis],
                      ElementCount(picked), ElementCount(inner)};
  return builder.Compute(gather, {x, AsIndices(indices)}, x.type, shape);
}

Tensor FlattenCoordinates(const Tensor& coordinates, const Shape& shape) {
  const int last = coordinates.rank() - 1;
  if (shape.empty())
    return Full(*coordinates.builder, DataType::kInt32, Subshape(coordinates.shape, 0, last), {});
  Tensor flat = Take(coordinates, last, 0);
  for (int axis = 1; axis < Rank(shape); ++axis) {
    flat = flat * static_cast<double>(shape[axis]) + Take(coordinates, last, axis);
  }
  return flat;
}

Tensor ScatterRows(const Tensor& start, const Tensor& indices, const Tensor& updates,
                   Combine combine) {
  const int64_t count = indices.count();
  if (start.count() == 0 || count == 0) return start;
  const int64_t inner = start.count() / start.shape[0];
  return start.builder->Compute(
      Scatter{combine, start.shape[0], count, inner},
      {start, Reshape(AsIndices(indices), {count}), Reshape(updates, {count, inner})},
      StorageOf(start.arithmetic()), start.shape);
}

Tensor UpdateSlice(const Tensor& x, const Tensor& update, const Tensor& starts) {
  if (update.count() == 0) return x;
  if (update.shape == x.shape) return update;
  // A row is what lies behind the last axis that is updated only in part.
  int row_axes = x.rank();
  while (update.shape[row_axes - 1] == x.shape[row_axes - 1]) --row_axes;
  const int64_t inner = ElementCount(Subshape(x.shape, row_axes, x.rank()));
  const int64_t count = update.count() / inner;
  const auto stride = [&](int axis) {
    return static_cast<double>(ElementCount(Subshape(x.shape, axis + 1, row_axes)));
  };
  GraphBuilder& builder = *x.builder;
  std::vector<Tensor> steps;
  steps.reserve(row_axes);
  for (int axis = 0; axis < row_axes; ++axis)
    steps.push_back(Positions(builder, update.shape[axis], axis, row_axes) * stride(axis));
  // The kernel works out each row's place as it goes.
  const Tensor rows = builder.Widen([&] {
    Tensor row = FittingStart(x, update, starts, row_axes - 1);
    for (int axis = 0; axis < row_axes - 1; ++axis) {
      if (update.shape[axis] != x.shape[axis])
        row = row + FittingStart(x, update, starts, axis) * stride(axis);
    }
    for (const Tensor& step : steps) {
      if (step.count() > 1) row = row + step;
    }
    return row;
  });
  return builder.Compute(
      Scatter{Combine::kLast, x.count() / inner, count, inner, /*distinct=*/true},
      {x, Reshape(rows, {count}), Reshape(update, {count, inner})}, x.type, x.shape);
}

}  // namespace litegpu
