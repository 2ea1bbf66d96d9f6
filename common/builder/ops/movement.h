#ifndef LITEGPU_COMMON_BUILDER_OPS_MOVEMENT_H_
#define LITEGPU_COMMON_BUILDER_OPS_MOVEMENT_H_

// Tensor functions that move elements. Most only change a view, and add no op.

#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

// The elements of `x` at the row-major indices offset + sum(i[a] * strides[a]).
Tensor Restride(const Tensor& x, int64_t offset, const Shape& shape, const Dims& strides);

Tensor Reshape(const Tensor& x, const Shape& shape);
Tensor Transpose(const Tensor& x, const Dims& order);
// The other axes keep their order.
Tensor MoveAxis(const Tensor& x, int from, int to);
Tensor Slice(const Tensor& x, const SliceRanges& ranges);
Tensor SliceAxis(const Tensor& x, int axis, int64_t begin, int64_t count);
Tensor SliceAxis(const Tensor& x, int axis, const SliceRange& range);
// Element `index` along `axis`, without that axis.
Tensor Take(const Tensor& x, int axis, int64_t index);
Tensor Reverse(const Tensor& x, int axis);
Tensor InsertAxis(const Tensor& x, int axis);
Tensor Broadcast(const Tensor& x, const Shape& shape);

// The same bytes as another type. `shape` must cover them exactly.
Tensor Reinterpret(const Tensor& x, DataType type, const Shape& shape);

Tensor Concat(const std::vector<Tensor>& parts, int axis);
// Joins along a new axis.
Tensor Stack(const std::vector<Tensor>& parts, int axis);

Tensor PadWith(const Tensor& x, const PadAmounts& amounts, const Tensor& fill);
Tensor PadAxis(const Tensor& x, int axis, const PadAmount& amount, const Number& fill = {});
Tensor PadMirrored(const Tensor& x, const PadAmounts& amounts, PadMode mode);

// The axes of `x` from the longest stride to the shortest. Working in this
// order, and transposing the result back, lets transposes around an op cancel.
Dims StorageOrder(const Tensor& x);
Dims InversePermutation(const Dims& order);

// `x`, copied unless each run of `cols` elements is contiguous. For the inputs
// of kernels that read an element many times.
Tensor WithContiguousRows(const Tensor& x, int64_t cols);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_MOVEMENT_H_
