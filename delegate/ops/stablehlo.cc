// The StableHLO ops that the host can load, as its specification defines them.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/pooling.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum Opcode;

template <Opcode kOpcode>
absl::Status LowerBinary(NodeContext& node) {
  return node.Set(Apply(kOpcode, node.Raw(0), node.Raw(1)));
}

absl::Status LowerShiftLeft(NodeContext& node) {
  const Tensor count = node.Raw(1);
  const Tensor within = And(LessEqual(0, count), Less(count, BitsOf(count.type)));
  return node.Set(Select(within, Apply(kShiftLeft, node.Raw(0), count), 0));
}

// The host lists neither the inputs nor the outputs of a subgraph in order.
// Converters number them in order, and name the inputs; a match by position is
// trusted if the names agree or no other match could be right.
absl::Status CheckPorts(const Subgraph& inner, const std::vector<int>& ports, const Subgraph& outer,
                        const std::vector<int>& tensors, bool named) {
  if (ports.size() != tensors.size() || std::ranges::count(tensors, Node::kAbsent) > 0)
    return Unsupported("its decomposition does not use each operand once");
  const auto alike = [](const TensorInfo& a, const TensorInfo& b) {
    return a.type == b.type && a.shape == b.shape;
  };
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorInfo& port = inner.tensors[ports[i]];
    const bool by_name = named && (absl::EndsWith(port.name, absl::StrCat("arg", i)) ||
                                   absl::EndsWith(port.name, absl::StrCat("args_", i, ":0")));
    const bool alone = std::ranges::count_if(ports, [&](int other) {
                         return alike(port, inner.tensors[other]);
                       }) == 1;
    if (port.type != outer.tensors[tensors[i]].type ||
        !(by_name || (alone && (ports.size() == 1 || alike(port, outer.tensors[tensors[i]]))))) {
      return Unsupported(
          "the order of its decomposition's operands is not certain; the decomposition is "
          "delegated by itself");
    }
  }
  return absl::OkStatus();
}

absl::Status LowerComposite(NodeContext& node) {
  if (node.node().body == nullptr) return Unsupported("its decomposition cannot be read");
  const Subgraph& body = *node.node().body;
  const Subgraph& outer = node.lowering().subgraph();
  RETURN_IF_ERROR(CheckPorts(body, body.inputs, outer, node.node().inputs, /*named=*/true));
  RETURN_IF_ERROR(CheckPorts(body, body.outputs, outer, node.node().outputs, /*named=*/false));
  const std::vector<int> constant_producers = ConstantProducers(body);
  Lowering inner(node.builder(), body, constant_producers, node.lowering().capabilities(), nullptr);
  for (int i = 0; i < node.input_count(); ++i) inner.Set(body.inputs[i], node.Raw(i));
  for (const int index : body.plan) {
    const absl::Status status = WithContext(
        absl::StrCat("in its decomposition, ", NodeLabel(body, index)), inner.Lower(index));
    RETURN_IF_ERROR(IsUnknownValue(status) ? Unsupported(status.message()) : status);
  }
  for (int i = 0; i < node.output_count(); ++i)
    RETURN_IF_ERROR(node.Set(inner.Get(body.outputs[i]), i));
  return absl::OkStatus();
}

absl::StatusOr<Combine> CombineNamed(absl::string_view name) {
  const std::map<absl::string_view, Combine> combines = {
      {"ADD", Combine::kSum},     {"MUL", Combine::kProduct}, {"MULTIPLY", Combine::kProduct},
      {"MINIMUM", Combine::kMin}, {"MAXIMUM", Combine::kMax}, {"ALL", Combine::kMin},
      {"AND", Combine::kMin},     {"ANY", Combine::kMax}};
  const auto found = combines.find(absl::StripPrefix(name, "STABLEHLO_"));
  if (found == combines.end())
    return Unsupported("its function is not a sum, product, minimum or maximum");
  return found->second;
}

// A function with no node returns its second argument.
absl::StatusOr<Combine> CombineOfBody(const NodeContext& node) {
  const Subgraph* body = node.node().body.get();
  if (body == nullptr || body->plan.size() > 1)
    return Unsupported("its function is not a single op");
  if (body->plan.empty()) return Combine::kLast;
  const std::string& op = body->nodes[body->plan[0]].op;
  if (body->inputs.size() != 2 || (op == "STABLEHLO_AND" && node.Info(0).type != DataType::kBool))
    return Unsupported("its function does not simply combine two values");
  return CombineNamed(op);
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
Dims Leading(const NodeContext& node, absl::string_view name, int count, int64_t absent) {
  Dims list = node.List(name);
  list.resize(count, absent);
  return list;
}

absl::Status LowerStablehloPad(NodeContext& node) {
  const Tensor x = node.Raw(0);
  if (node.Raw(1).type != x.type)
    return Unsupported("the fill value has another type than the input");
  const Dims low = Leading(node, "edge_padding_low", x.rank(), 0);
  const Dims high = Leading(node, "edge_padding_high", x.rank(), 0);
  const Dims interior = Leading(node, "interior_padding", x.rank(), 0);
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

absl::Status LowerStableReduceWindow(NodeContext& node) {
  ASSIGN_OR_RETURN(const Combine combine, CombineOfBody(node));
  const Tensor x = node.Raw(0);
  if (node.input_count() != 2 || node.Raw(1).type != x.type)
    return Unsupported("one input and its initial value are supported");
  const Dims padding = Leading(node, "padding", 2 * x.rank(), 0);
  const Dims spread = Leading(node, "base_dilations", x.rank(), 1);
  PadAmounts amounts;
  for (size_t axis = 0; axis < spread.size(); ++axis)
    amounts.push_back(
        {padding[2 * axis], padding[2 * axis + 1], std::max<int64_t>(spread[axis], 0) - 1});
  return SetWindows(node, PadOrCrop(x, node.Raw(1), amounts), combine,
                    Leading(node, "window_dimensions", x.rank(), 1),
                    Leading(node, "window_strides", x.rank(), 1),
                    Leading(node, "window_dilations", x.rank(), 1));
}

absl::Status LowerReduceWindow(NodeContext& node) {
  ASSIGN_OR_RETURN(const Combine combine, CombineNamed(node.Text("reduce_function")));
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

absl::Status LowerStablehloGather(NodeContext& node) {
  const Tensor x = node.Raw(0);
  const Shape box = node.List("slice_sizes");
  ASSIGN_OR_RETURN(const Boxes boxes,
                   Boxes::Of(node.Indices(1), node.Int("index_vector_dim"),
                             node.List("start_index_map"), x.shape, box, node.List("offset_dims")));
  ASSIGN_OR_RETURN(const Shape kept,
                   ReduceShape(box, node.List("collapsed_slice_dims"), /*keep_dims=*/false));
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
absl::Status LowerScatter(NodeContext& node) {
  ASSIGN_OR_RETURN(const Combine combine, CombineOfBody(node));
  const Tensor x = node.Raw(0);
  const Tensor updates = node.Raw(2);
  if (node.input_count() != 3 || updates.type != x.type)
    return Unsupported("one operand with updates of its type is supported");
  const Dims places = node.List("update_window_dims");
  Shape box;
  for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
    const bool inserted = std::ranges::count(node.List("inserted_window_dims"), axis) > 0;
    if (!inserted && (next == Rank(places) || places[next] < 0 || places[next] >= updates.rank()))
      return Invalid("update_window_dims does not fit the updates");
    box.push_back(inserted ? 1 : updates.shape[places[next++]]);
  }
  ASSIGN_OR_RETURN(const Boxes boxes,
                   Boxes::Of(node.Indices(1), node.Int("index_vector_dim"),
                             node.List("scatter_dims_to_operand_dims"), x.shape, box, places));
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
  return node.Set(Reshape(
      ScatterRows(table, Select(inside, rows, -1), Transpose(updates, boxes.order), combine),
      x.shape));
}

}  // namespace

OpList StableHloOps() {
  constexpr TypeSet kPlain = kFloats | kIntegers | kBools;
  return {
      {"STABLEHLO_COMPOSITE", 206, 1, 1, kAnyType, LowerComposite, "name:i64 body"},
      {"STABLEHLO_ADD", 163, 1, 2, kPlain, LowerBinary<kAdd>},
      {"STABLEHLO_MULTIPLY", 165, 1, 2, kPlain, LowerBinary<kMul>},
      {"STABLEHLO_MAXIMUM", 166, 1, 2, kPlain, LowerBinary<kMax>},
      {"STABLEHLO_MINIMUM", 181, 1, 2, kPlain, LowerBinary<kMin>},
      {"STABLEHLO_AND", 176, 1, 2, kIntegers | kBools, LowerBinary<kAnd>},
      {"STABLEHLO_SHIFT_LEFT", 207, 1, 2, kIntegers, LowerShiftLeft},
      {"STABLEHLO_PAD", 195, 1, 2, kAnyType, LowerStablehloPad,
       "edge_padding_low:i64a8 edge_padding_high:i64a8 interior_padding:i64a8"},
      {"STABLEHLO_GATHER", 201, 1, 2, kAnyType, LowerStablehloGather,
       "offset_dims:i64x8 collapsed_slice_dims:i64x8 start_index_map:i64x8 index_vector_dim:i64 "
       "slice_sizes:i64x8"},
      {"STABLEHLO_SCATTER", 190, 1, 3, kPlain, LowerScatter,
       "indices_are_sorted:bool update_window_dims:i64x8 inserted_window_dims:i64x8 "
       "scatter_dims_to_operand_dims:i64x8 index_vector_dim:i64 unique_indices:bool body"},
      {"STABLEHLO_REDUCE_WINDOW", 198, 1, 2, kPlain, LowerStableReduceWindow,
       "window_dimensions:i64a8 window_strides:i64a8 base_dilations:i64a8 window_dilations:i64a8 "
       "padding:i64a16 body"},
      {"REDUCE_WINDOW", 205, 1, 5, kPlain, LowerReduceWindow, "reduce_function:function"},
  };
}

}  // namespace litegpu
