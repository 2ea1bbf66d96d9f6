#include "common/builder/ops/movement.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace litegpu {

namespace {

template <typename List>
List Permuted(const List& list, const Dims& order) {
  List permuted;
  for (const int64_t index : order) permuted.push_back(list[index]);
  return permuted;
}

SliceRanges WholeRanges(const Shape& shape) {
  SliceRanges ranges;
  for (const int64_t size : shape) ranges.push_back({.count = size});
  return ranges;
}

Tensor PadInStorageOrder(const Tensor& x, const PadAmounts& amounts, PadMode mode,
                         const Tensor& fill) {
  const absl::StatusOr<Shape> shape = PadShape(x.shape, amounts);
  if (!x.builder->Check(shape.status())) return x;
  if (*shape == x.shape) return x;
  if (x.count() == 0) return Broadcast(Reshape(fill, {}), *shape);
  const Dims order = StorageOrder(x);
  const Tensor stored = Transpose(x, order);
  const Tensor padded =
      x.builder->Compute(Pad{mode, stored.shape, Permuted(amounts, order)},
                         {stored, Reshape(fill, {})}, x.type, Permuted(*shape, order));
  return Transpose(padded, InversePermutation(order));
}

}  // namespace

Tensor Restride(const Tensor& x, int64_t offset, const Shape& shape, const Dims& strides) {
  GraphBuilder& builder = *x.builder;
  if (!builder.Check(CheckShape(shape))) return builder.Placeholder(x.type, shape);
  const View selection = View::Strided(offset, shape, strides);
  Tensor result = x;
  if (std::optional<View> view = x.operand.view.Select(selection)) {
    result.operand.view = *std::move(view);
  } else {
    result = builder.Materialize(x);
    result.operand.view = selection;
  }
  result.shape = shape;
  return result;
}

Tensor Reshape(const Tensor& x, const Shape& shape) {
  if (x.builder->Check(CheckShape(shape)) && ElementCount(shape) != x.count()) {
    x.builder->Check(
        Invalid("shape ", ToString(x.shape), " cannot be reshaped to ", ToString(shape)));
  }
  if (!x.builder->status().ok()) return x.builder->Placeholder(x.type, shape);
  Tensor result = x;
  result.shape = shape;
  return result;
}

Tensor Transpose(const Tensor& x, const Dims& order) {
  const absl::StatusOr<Shape> shape = TransposeShape(x.shape, order);
  if (!x.builder->Check(shape.status())) return x;
  return Restride(x, 0, *shape, Permuted(DenseStrides(x.shape), order));
}

Tensor MoveAxis(const Tensor& x, int from, int to) {
  Dims order = Iota(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, order);
}

Tensor Slice(const Tensor& x, const SliceRanges& ranges) {
  const absl::StatusOr<Shape> shape = SliceShape(x.shape, ranges);
  if (!x.builder->Check(shape.status())) return x;
  Dims strides = DenseStrides(x.shape);
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += ranges[axis].begin * strides[axis];
    if (ranges[axis].count > 1) strides[axis] *= ranges[axis].step;
  }
  return Restride(x, offset, *shape, strides);
}

Tensor SliceAxis(const Tensor& x, int axis, int64_t begin, int64_t count) {
  return SliceAxis(x, axis, SliceRange{begin, count});
}

Tensor SliceAxis(const Tensor& x, int axis, const SliceRange& range) {
  if (!x.builder->Check(ResolveAxis(axis, x.rank()).status())) return x;
  SliceRanges ranges = WholeRanges(x.shape);
  ranges[axis] = range;
  return Slice(x, ranges);
}

Tensor Take(const Tensor& x, int axis, int64_t index) {
  if (!x.builder->Check(ResolveAxis(axis, x.rank()).status())) return x;
  return Reshape(SliceAxis(x, axis, index, 1),
                 Join(Subshape(x.shape, 0, axis), Subshape(x.shape, axis + 1, x.rank())));
}

Tensor Reverse(const Tensor& x, int axis) {
  if (x.count() == 0 || !x.builder->Check(ResolveAxis(axis, x.rank()).status())) return x;
  return SliceAxis(x, axis, SliceRange{x.shape[axis] - 1, x.shape[axis], -1});
}

Tensor InsertAxis(const Tensor& x, int axis) {
  if (!x.builder->Check(ResolveAxis(axis, x.rank() + 1).status())) return x;
  return Reshape(x, Join(Subshape(x.shape, 0, axis), {1}, Subshape(x.shape, axis, x.rank())));
}

Tensor Broadcast(const Tensor& x, const Shape& shape) {
  if (x.shape == shape) return x;
  const absl::StatusOr<Shape> common = BroadcastShape(x.shape, shape);
  if (!common.ok() || *common != shape) {
    x.builder->Check(
        Invalid("shape ", ToString(x.shape), " cannot be broadcast to ", ToString(shape)));
    return x.builder->Placeholder(x.type, shape);
  }
  const Shape aligned = Join(Shape(shape.size() - x.shape.size(), 1), x.shape);
  Dims strides = DenseStrides(aligned);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (aligned[axis] == 1) strides[axis] = 0;
  }
  return Restride(x, 0, shape, strides);
}

Tensor Reinterpret(const Tensor& x, DataType type, const Shape& shape) {
  if (x.builder->Check(CheckShape(shape)) &&
      ByteCount(type, ElementCount(shape)) != ByteCount(x.type, x.count())) {
    x.builder->Check(Invalid(Name(x.type), ToString(x.shape), " and ", Name(type), ToString(shape),
                             " differ in size"));
  }
  if (!x.builder->status().ok()) return x.builder->Placeholder(type, shape);
  return {x.builder,
          shape,
          type,
          {x.builder->Materialize(x).operand.value, type, View::Dense(ElementCount(shape))}};
}

Tensor Concat(const std::vector<Tensor>& parts, int axis) {
  const Tensor& first = parts.front();
  std::vector<Shape> shapes(parts.size());
  std::ranges::transform(parts, shapes.begin(), &Tensor::shape);
  const absl::StatusOr<Shape> shape = ConcatShape(shapes, axis);
  if (!first.builder->Check(shape.status()) || parts.size() == 1) return first;
  if (axis < 0) axis += first.rank();
  const auto is_first = [&](const Tensor& part) {
    return part.operand == first.operand && part.shape == first.shape;
  };
  if (first.count() > 0 && std::ranges::all_of(parts, is_first)) {
    const Tensor once = InsertAxis(first, axis);
    Shape repeated = once.shape;
    repeated[axis] = std::ssize(parts);
    return Reshape(Broadcast(once, repeated), *shape);
  }

  const Dims order = StorageOrder(first);
  const Dims inverse = InversePermutation(order);
  const Shape stored_shape = Permuted(*shape, order);
  const Dims strides = DenseStrides(stored_shape);
  std::vector<GraphBuilder::Part> placed;
  int64_t offset = 0;
  for (const Tensor& part : parts) {
    const Tensor stored = Transpose(part, order);
    placed.push_back({stored, View::Strided(offset, stored.shape, strides)});
    offset += part.shape[axis] * strides[inverse[axis]];
  }
  return Transpose(first.builder->Assemble(placed, first.type, stored_shape), inverse);
}

Tensor Stack(const std::vector<Tensor>& parts, int axis) {
  std::vector<Tensor> expanded(parts.size());
  std::ranges::transform(parts, expanded.begin(),
                         [&](const Tensor& part) { return InsertAxis(part, axis); });
  return Concat(expanded, axis);
}

Tensor PadWith(const Tensor& x, const PadAmounts& amounts, const Tensor& fill) {
  return PadInStorageOrder(x, amounts, PadMode::kConstant, fill);
}

Tensor PadAxis(const Tensor& x, int axis, const PadAmount& amount, const Number& fill) {
  if (!x.builder->Check(ResolveAxis(axis, x.rank()).status())) return x;
  PadAmounts amounts(x.rank());
  amounts[axis] = amount;
  return PadWith(x, amounts, x.builder->Scalar(x.type, fill));
}

Tensor PadMirrored(const Tensor& x, const PadAmounts& amounts, PadMode mode) {
  for (size_t axis = 0; axis < std::min(amounts.size(), x.shape.size()); ++axis) {
    const int64_t most = std::max<int64_t>(x.shape[axis] - (mode == PadMode::kReflect ? 1 : 0), 0);
    if (std::max(amounts[axis].before, amounts[axis].after) > most) {
      x.builder->Check(Invalid("axis ", axis, " of shape ", ToString(x.shape),
                               " can be mirrored by at most ", most));
    }
  }
  return PadInStorageOrder(x, amounts, mode, x.builder->Scalar(x.type, {}));
}

Dims StorageOrder(const Tensor& x) {
  Dims order = Iota(x.rank());
  if (x.count() == 0 || x.operand.view.Repeats()) return order;
  const std::optional<Dims> strides = x.operand.view.AxisStrides(x.shape);
  if (!strides) return order;
  // Axes of size 1 have no stride, and keep their places.
  Dims places;
  for (const int64_t axis : order) {
    if (x.shape[axis] > 1) places.push_back(axis);
  }
  Dims sorted = places;
  std::ranges::stable_sort(sorted, {}, [&](int64_t axis) { return -std::abs((*strides)[axis]); });
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

Dims InversePermutation(const Dims& order) {
  Dims inverse(order.size());
  for (int i = 0; i < Rank(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Tensor WithContiguousRows(const Tensor& x, int64_t cols) {
  const auto parts = x.operand.view.Split(cols);
  return parts && parts->second.IsDense() ? x : x.builder->Materialize(x);
}

}  // namespace litegpu
