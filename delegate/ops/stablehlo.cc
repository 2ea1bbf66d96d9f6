// The StableHLO ops that the host can load, as its specification defines them.

#include <algorithm>
#include <optional>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/pooling.h"
#include "delegate/ops/composite.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum Opcode;

struct HloPadOptions {
  AxisList<kHostListLength> edge_padding_low;
  AxisList<kHostListLength> edge_padding_high;
  AxisList<kHostListLength> interior_padding;
  LITEGPU_FIELDS(edge_padding_low, edge_padding_high, interior_padding)
};

struct HloGatherOptions {
  CountedList<int64_t> offset_dims;
  CountedList<int64_t> collapsed_slice_dims;
  CountedList<int64_t> start_index_map;
  int64_t index_vector_dim = 0;
  CountedList<int64_t> slice_sizes;
  LITEGPU_FIELDS(offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim, slice_sizes)
};

struct HloScatterOptions {
  bool indices_are_sorted = false;
  CountedList<int64_t> update_window_dims;
  CountedList<int64_t> inserted_window_dims;
  CountedList<int64_t> scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  bool unique_indices = false;
  BodyIndex body;
  LITEGPU_FIELDS(indices_are_sorted, update_window_dims, inserted_window_dims,
                 scatter_dims_to_operand_dims, index_vector_dim, unique_indices, body)
};

struct HloWindowOptions {
  AxisList<kHostListLength> window_dimensions;
  AxisList<kHostListLength> window_strides;
  AxisList<kHostListLength> base_dilations;
  AxisList<kHostListLength> window_dilations;
  AxisList<2 * kHostListLength> padding;
  BodyIndex body;
  LITEGPU_FIELDS(window_dimensions, window_strides, base_dilations, window_dilations, padding, body)
};

struct ReduceWindowOptions {
  WindowFunction reduce_function = WindowFunction::kAdd;
  LITEGPU_FIELDS(reduce_function)
};

template <Opcode kOpcode>
absl::Status LowerBinary(NodeContext& node) {
  return node.Set(Apply(kOpcode, node.Raw(0), node.Raw(1)));
}

absl::Status LowerShiftLeft(NodeContext& node) {
  const Tensor count = node.Raw(1);
  const Tensor within = And(LessEqual(0, count), Less(count, BitsOf(count.type)));
  return node.Set(Select(within, Apply(kShiftLeft, node.Raw(0), count), 0));
}

Combine CombineOf(WindowFunction function) {
  if (function == WindowFunction::kAdd) return Combine::kSum;
  if (function == WindowFunction::kMul) return Combine::kProduct;
  return function == WindowFunction::kMinimum || function == WindowFunction::kAll ? Combine::kMin
                                                                                  : Combine::kMax;
}

// A function with no node returns its second argument.
absl::StatusOr<Combine> CombineOfBody(const NodeContext& node) {
  const Subgraph* body = node.node().bodies.empty() ? nullptr : node.node().bodies.front().get();
  if (body == nullptr || body->order.size() > 1)
    return Unsupported("its function is not a single op");
  if (body->order.empty()) return Combine::kLast;
  if (body->inputs.size() != 2)
    return Unsupported("its function does not simply combine two values");
  const Node& step = body->nodes[body->order[0]];
  if (step.Is(builtin::kAdd) || step.Is(builtin::kStablehloAdd)) return Combine::kSum;
  if (step.Is(builtin::kMul) || step.Is(builtin::kStablehloMultiply)) return Combine::kProduct;
  if (step.Is(builtin::kMaximum) || step.Is(builtin::kStablehloMaximum)) return Combine::kMax;
  if (step.Is(builtin::kMinimum) || step.Is(builtin::kStablehloMinimum) ||
      (step.Is(builtin::kStablehloAnd) && node.Info(0).type == DataType::kBool))
    return Combine::kMin;
  return Unsupported("its function is not a sum, product, minimum or maximum");
}

Tensor Combined(Combine combine, const Tensor& a, const Tensor& b) {
  return Apply(combine == Combine::kSum       ? kAdd
               : combine == Combine::kProduct ? kMul
               : combine == Combine::kMin     ? kMin
                                              : kMax,
               a, b);
}

// Negative edges crop.
Tensor PadOrCrop(const Tensor& x, const Tensor& fill, PadAmounts amounts) {
  const PadAmounts given = amounts;
  for (PadAmount& amount : amounts)
    amount = {std::max<int64_t>(amount.before, 0), std::max<int64_t>(amount.after, 0),
              amount.between};
  Tensor padded = PadWith(x, amounts, fill);
  for (int axis = 0; axis < padded.rank() && x.builder->status().ok(); ++axis) {
    const int64_t first = -std::clamp<int64_t>(given[axis].before, -kMaxElements, 0);
    padded = SliceAxis(
        padded, axis, first,
        padded.shape[axis] - first + std::clamp<int64_t>(given[axis].after, -kMaxElements, 0));
  }
  return padded;
}

// The first `count` values of a list that the host stores at full length.
Dims Leading(Dims list, int count, int64_t absent) {
  list.resize(count, absent);
  return list;
}

absl::Status LowerStablehloPad(NodeContext& node, const HloPadOptions& options) {
  const Tensor x = node.Raw(0);
  if (node.Raw(1).type != x.type)
    return Unsupported("the fill value has another type than the input");
  const Dims low = Leading(options.edge_padding_low.values, x.rank(), 0);
  const Dims high = Leading(options.edge_padding_high.values, x.rank(), 0);
  const Dims interior = Leading(options.interior_padding.values, x.rank(), 0);
  PadAmounts amounts;
  for (int axis = 0; axis < x.rank(); ++axis)
    amounts.push_back({low[axis], high[axis], interior[axis]});
  return node.Set(PadOrCrop(x, node.Raw(1), amounts));
}

// A box is combined one axis at a time.
absl::Status SetWindows(const NodeContext& node, Tensor x, Combine combine, const Dims& sizes,
                        const Dims& strides, const Dims& dilations) {
  if (combine == Combine::kLast) return Unsupported("its function ignores an argument");
  if (Rank(sizes) != x.rank() || Rank(strides) != x.rank() || Rank(dilations) != x.rank())
    return Invalid("the window does not fit shape ", ToString(x.shape));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sizes[axis] == 1 && strides[axis] == 1) continue;
    const Shape outer = Subshape(x.shape, 0, axis);
    const Shape inner = Subshape(x.shape, axis + 1, x.rank());
    const WindowOptions window = {
        {1, 1, sizes[axis]}, {1, 1, strides[axis]}, {1, 1, dilations[axis]}};
    const Tensor pooled = PoolWindows(
        Reshape(x, {ElementCount(outer), x.shape[axis], ElementCount(inner)}), combine, window);
    x = Reshape(pooled, Join(outer, {pooled.shape[1]}, inner));
  }
  return node.Set(Combined(combine, x, Reshape(node.Raw(1), {})));
}

absl::Status LowerStableReduceWindow(NodeContext& node, const HloWindowOptions& options) {
  ASSIGN_OR_RETURN(const Combine combine, CombineOfBody(node));
  const Tensor x = node.Raw(0);
  if (node.input_count() != 2 || node.Raw(1).type != x.type)
    return Unsupported("one input and its initial value are supported");
  const Dims padding = Leading(options.padding.values, 2 * x.rank(), 0);
  const Dims spread = Leading(options.base_dilations.values, x.rank(), 1);
  PadAmounts amounts;
  for (size_t axis = 0; axis < spread.size(); ++axis)
    amounts.push_back(
        {padding[2 * axis], padding[2 * axis + 1], std::max<int64_t>(spread[axis], 0) - 1});
  return SetWindows(node, PadOrCrop(x, node.Raw(1), amounts), combine,
                    Leading(options.window_dimensions.values, x.rank(), 1),
                    Leading(options.window_strides.values, x.rank(), 1),
                    Leading(options.window_dilations.values, x.rank(), 1));
}

absl::Status LowerReduceWindow(NodeContext& node, const ReduceWindowOptions& options) {
  const Combine combine = CombineOf(options.reduce_function);
  ASSIGN_OR_RETURN(const Dims sizes, node.Ints(2));
  ASSIGN_OR_RETURN(const Dims strides, node.Ints(3));
  ASSIGN_OR_RETURN(const Dims dilations, node.Ints(4));
  return SetWindows(node, node.Raw(0), combine, sizes, strides, dilations);
}

// The geometry that gather and scatter share: for each vector of indices there
// is a box in the operand, and the boxes are laid out in one tensor.
struct Boxes {
  static absl::StatusOr<Boxes> Of(const Tensor& indices, int64_t vector_axis,
                                  const Dims& indexed_axes, const Shape& operand, const Shape& box,
                                  const Dims& box_places) {
    const auto is_set = [](Dims axes, int64_t end) {
      std::ranges::sort(axes);
      return std::ranges::adjacent_find(axes) == axes.end() &&
             (axes.empty() || (axes.front() >= 0 && axes.back() < end));
    };
    if (vector_axis < 0 || vector_axis > indices.rank())
      return Invalid("index_vector_dim is ", vector_axis);
    const Tensor vectors =
        vector_axis == indices.rank() ? InsertAxis(indices, indices.rank()) : indices;
    const int rank = vectors.rank() - 1 + Rank(box_places);
    if (vectors.shape[vector_axis] != Rank(indexed_axes) || !is_set(indexed_axes, Rank(operand)) ||
        !is_set(box_places, rank) || box.size() != operand.size() ||
        !std::ranges::equal(
            box, operand, [](int64_t part, int64_t whole) { return part >= 0 && part <= whole; })) {
      return Invalid("the dimension numbers do not fit indices ", ToString(indices.shape),
                     " and an operand ", ToString(operand));
    }
    Boxes boxes{.batch = *ReduceShape(vectors.shape, {vector_axis}, /*keep_dims=*/false)};
    boxes.starts.resize(operand.size());
    for (int i = 0; i < Rank(indexed_axes); ++i) {
      boxes.starts[indexed_axes[i]] = Reshape(Take(vectors, static_cast<int>(vector_axis), i),
                                              Join(boxes.batch, Shape(operand.size(), 1)));
    }
    std::ranges::copy_if(Iota(rank), std::back_inserter(boxes.order),
                         [&](int64_t axis) { return std::ranges::count(box_places, axis) == 0; });
    boxes.order = Join(boxes.order, box_places);
    return boxes;
  }

  Shape batch;
  // For each axis of the operand that is indexed, where the boxes start.
  std::vector<std::optional<Tensor>> starts = {};
  // Brings the tensor of all boxes to [batch..., box...].
  Dims order = {};
};

// How many leading axes need an index; behind them, boxes are whole rows.
int IndexedRank(const Boxes& boxes, const Shape& operand, const Shape& box) {
  int rank = Rank(operand);
  while (rank > 0 && !boxes.starts[rank - 1] && box[rank - 1] == operand[rank - 1]) --rank;
  return rank;
}

absl::Status LowerStablehloGather(NodeContext& node, const HloGatherOptions& options) {
  const Tensor x = node.Raw(0);
  const Shape box = options.slice_sizes.values;
  ASSIGN_OR_RETURN(const Boxes boxes, Boxes::Of(node.Indices(1), options.index_vector_dim,
                                                options.start_index_map.values, x.shape, box,
                                                options.offset_dims.values));
  ASSIGN_OR_RETURN(const Shape kept,
                   ReduceShape(box, options.collapsed_slice_dims.values, /*keep_dims=*/false));
  const int rank = IndexedRank(boxes, x.shape, box);
  Tensor rows = Full(node.builder(), DataType::kInt32, Join(boxes.batch, Shape(x.rank(), 1)), {});
  for (int axis = 0; axis < rank; ++axis) {
    rows = rows * static_cast<double>(x.shape[axis]) +
           Positions(node.builder(), box[axis], axis, x.rank());
    if (const auto& start = boxes.starts[axis])
      rows = rows + Narrow(Clamp(*start, 0, static_cast<double>(x.shape[axis] - box[axis])),
                           DataType::kInt32);
  }
  const Tensor table = Reshape(x, {ElementCount(Subshape(x.shape, 0, rank)),
                                   ElementCount(Subshape(x.shape, rank, x.rank()))});
  return node.Set(Transpose(Reshape(GatherAxis(table, 0, rows), Join(boxes.batch, kept)),
                            InversePermutation(boxes.order)));
}

// Elements that would land outside the operand are dropped.
absl::Status LowerScatter(NodeContext& node, const HloScatterOptions& options) {
  ASSIGN_OR_RETURN(const Combine combine, CombineOfBody(node));
  const Tensor x = node.Raw(0);
  const Tensor updates = node.Raw(2);
  if (node.input_count() != 3 || updates.type != x.type)
    return Unsupported("one operand with updates of its type is supported");
  const Dims places = options.update_window_dims.values;
  Shape box;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    const bool inserted = std::ranges::count(options.inserted_window_dims.values, axis) > 0;
    if (!inserted && (next == Rank(places) || places[next] < 0 || places[next] >= updates.rank()))
      return Invalid("update_window_dims does not fit the updates");
    box.push_back(inserted ? 1 : updates.shape[places[next++]]);
  }
  ASSIGN_OR_RETURN(const Boxes boxes,
                   Boxes::Of(node.Indices(1), options.index_vector_dim,
                             options.scatter_dims_to_operand_dims.values, x.shape, box, places));
  const int rank = IndexedRank(boxes, x.shape, box);
  Tensor rows = Full(node.builder(), DataType::kInt32, Join(boxes.batch, Shape(x.rank(), 1)), {});
  Tensor inside = node.builder().Scalar(DataType::kBool, NumberOf(1));
  for (int axis = 0; axis < rank; ++axis) {
    const auto size = static_cast<double>(x.shape[axis]);
    Tensor position = Positions(node.builder(), box[axis], axis, x.rank());
    if (const auto& start = boxes.starts[axis])
      position = position + Narrow(Clamp(*start, -size, size), DataType::kInt32);
    inside = And(inside, And(LessEqual(0, position), Less(position, size)));
    rows = rows * size + position;
  }
  const Tensor table = Reshape(x, {ElementCount(Subshape(x.shape, 0, rank)),
                                   ElementCount(Subshape(x.shape, rank, x.rank()))});
  Tensor result =
      ScatterRows(table, Select(inside, rows, -1), Transpose(updates, boxes.order), combine);
  // The primitive skips every NaN. The host skips those of the updates, and keeps the operand's.
  if (IsFloat(x.type) && (combine == Combine::kMin || combine == Combine::kMax))
    result = Select(Equal(table, table), result, table);
  return node.Set(Reshape(result, x.shape));
}

}  // namespace

OpList StableHloOps() {
  constexpr TypeSet kPlain = kFloats | kIntegers | kBools;
  return {
      {.op = builtin::kStablehloComposite, .types = kAnyType, .lower = LowerComposite},
      {.op = builtin::kStablehloAdd, .types = kPlain, .lower = LowerBinary<kAdd>},
      {.op = builtin::kStablehloMultiply, .types = kPlain, .lower = LowerBinary<kMul>},
      {.op = builtin::kStablehloMaximum, .types = kPlain, .lower = LowerBinary<kMax>},
      {.op = builtin::kStablehloMinimum, .types = kPlain, .lower = LowerBinary<kMin>},
      {.op = builtin::kStablehloAnd, .types = kIntegers | kBools, .lower = LowerBinary<kAnd>},
      {.op = builtin::kStablehloShiftLeft, .types = kIntegers, .lower = LowerShiftLeft},
      {.op = builtin::kStablehloPad, .types = kAnyType, .lower = LowerStablehloPad},
      {.op = builtin::kStablehloGather, .types = kAnyType, .lower = LowerStablehloGather},
      {.op = builtin::kStablehloScatter, .types = kPlain, .lower = LowerScatter},
      {.op = builtin::kStablehloReduceWindow, .types = kPlain, .lower = LowerStableReduceWindow},
      {.op = builtin::kReduceWindow, .types = kPlain, .lower = LowerReduceWindow},
  };
}

}  // namespace litegpu
