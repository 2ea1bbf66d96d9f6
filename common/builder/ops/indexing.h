#ifndef LITEGPU_COMMON_BUILDER_OPS_INDEXING_H_
#define LITEGPU_COMMON_BUILDER_OPS_INDEXING_H_

// Tensor functions that follow indices. None checks them: see RequireRange.

#include "common/builder/builder.h"

namespace litegpu {

// The first `batch_axes` axes of `x` and `indices` pair up.
Tensor GatherAxis(const Tensor& x, int axis, const Tensor& indices, int batch_axes = 0);

// The row-major index into `shape` of each coordinate list in the last axis.
Tensor FlattenCoordinates(const Tensor& coordinates, const Shape& shape);

// Combines updates[i] into start[indices[i]], for a list of indices.
Tensor ScatterRows(const Tensor& start, const Tensor& indices, const Tensor& updates,
                   Combine combine);

// `x` with `update` written over it from `starts`, one for each axis, which are clamped so that
// it fits. A plan can do this in place.
Tensor UpdateSlice(const Tensor& x, const Tensor& update, const Tensor& starts);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_INDEXING_H_
