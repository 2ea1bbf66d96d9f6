#include "common/builder/ops/indexing.h"

#include <algorithm>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

// Kernels take 32-bit indices. A wider one that is out of range must stay so.
Tensor AsIndices(const Tensor& indices) {
  if (indices.arithmetic() == Arithmetic::kInt) return indices;
  return Narrow(Clamp(indices, -1, kMaxElements), DataType::kInt32);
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

}  // namespace litegpu
