#include "delegate/control/lists.h"

#include <algorithm>
#include <any>
#include <optional>
#include <string>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ListOptions {
  std::string element_dtype;
  int64_t num_elements = -1;
  bool resize_if_index_out_of_bounds = false;
  LITEGPU_FIELDS(element_dtype, num_elements, resize_if_index_out_of_bounds)
};

std::optional<DataType> ElementType(const ListOptions& options) {
  for (int code = 0; code <= static_cast<int>(DataType::kBfloat16); ++code) {
    if (Name(static_cast<DataType>(code)) == options.element_dtype)
      return static_cast<DataType>(code);
  }
  return std::nullopt;
}

absl::StatusOr<Tensor> ListOf(const NodeContext& node) {
  Tensor list = node.Raw(0);
  if (list.rank() == 0) return Invalid("its list comes from outside its partition");
  return list;
}

Shape ShapeOfElements(const Tensor& list) { return Subshape(list.shape, 1, list.rank()); }

// A list of zeros, whose elements have the shape in `input`; blank if that has an open size.
absl::StatusOr<Tensor> Zeros(const NodeContext& node, DataType type, int64_t length, int input) {
  ASSIGN_OR_RETURN(const Dims sizes, node.Ints(input));
  const bool open = std::ranges::any_of(sizes, [](int64_t size) { return size < 0; });
  return Full(node.builder(), type, Join({length}, open ? Dims{0} : sizes), {});
}

absl::StatusOr<Tensor> NewList(const NodeContext& node, const ListOptions& options,
                               int64_t length) {
  const std::optional<DataType> type = ElementType(options);
  if (!type) return Unsupported("its elements have the type '", options.element_dtype, "'");
  ASSIGN_OR_RETURN(const DataType held, DeviceType(*type, node.lowering().capabilities()));
  if (length < 0) return Invalid("a list cannot have ", length, " elements");
  return Zeros(node, held, length, 0);
}

// The list of a node that reads elements. Where those were never set, `input` has their shape.
absl::StatusOr<Tensor> ListToRead(const NodeContext& node, int input) {
  ASSIGN_OR_RETURN(Tensor list, ListOf(node));
  if (!IsBlankList(list)) return list;
  ASSIGN_OR_RETURN(const Dims sizes, node.Ints(input));
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
    return Invalid("it reads a list whose elements have no shape yet");
  return Zeros(node, list.type, list.shape[0], input);
}

// The list of a node that puts `rows` into it.
absl::StatusOr<Tensor> ListToWrite(const NodeContext& node, const Tensor& rows) {
  ASSIGN_OR_RETURN(Tensor list, ListOf(node));
  if (rows.rank() == 0) return Invalid("a scalar has no elements to put into a list");
  list = WithElementsLike(list, rows);
  if (ShapeOfElements(list) == ShapeOfElements(rows) && list.type == rows.type) return list;
  return Invalid("a list of ", Name(list.type), ToString(ShapeOfElements(list)), " gets a ",
                 Name(rows.type), ToString(ShapeOfElements(rows)),
                 "; all its elements must be alike");
}

Tensor CheckedIndices(const NodeContext& node, int input, const Tensor& list) {
  Tensor indices = node.Indices(input);
  node.builder().RequireRange(indices, 0, {list.shape[0] - 1}, "the index is not in the list");
  return indices;
}

// It grows to take all indices, so those are part of the plan's key.
absl::Status SetScattered(const NodeContext& node, const Tensor& list, const Tensor& rows,
                          int input) {
  ASSIGN_OR_RETURN(const Dims indices, node.Ints(input));
  if (rows.rank() == 0 || rows.shape[0] != Rank(indices))
    return Invalid(indices.size(), " indices do not fit ", ToString(rows.shape));
  int64_t length = list.shape[0];
  for (const int64_t index : indices) {
    if (index < 0) return Invalid("the index ", index, " is not in the list");
    length = std::max(length, index + 1);
  }
  const Tensor scattered =
      ScatterRows(FitAxis(list, 0, length), node.builder().Integers(indices), rows, Combine::kLast);
  return SetList(node, Narrow(scattered, list.type));
}

absl::Status LowerEmptyList(NodeContext& node, const ListOptions& options) {
  ASSIGN_OR_RETURN(const Tensor list, NewList(node, options, 0));
  return SetList(node, list);
}

absl::Status LowerListReserve(NodeContext& node, const ListOptions& options) {
  ASSIGN_OR_RETURN(const int64_t length, node.OneInt(1));
  ASSIGN_OR_RETURN(const Tensor list, NewList(node, options, length));
  return SetList(node, list);
}

absl::Status LowerListFromTensor(NodeContext& node, const ListOptions& /*options*/) {
  const Tensor rows = node.Raw(0);
  if (rows.rank() == 0) return Invalid("a scalar has no elements to put into a list");
  return SetList(node, rows);
}

absl::Status LowerListScatter(NodeContext& node, const ListOptions& /*options*/) {
  const Tensor rows = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t length, node.OneInt(3));
  if (rows.rank() == 0) return Invalid("a scalar has no elements to put into a list");
  const Shape shape = Join({std::max<int64_t>(length, 0)}, ShapeOfElements(rows));
  return SetScattered(node, Full(node.builder(), rows.type, shape, {}), rows, 1);
}

absl::Status LowerScatterIntoList(NodeContext& node, const ListOptions& /*options*/) {
  const Tensor rows = node.Raw(1);
  ASSIGN_OR_RETURN(const Tensor list, ListToWrite(node, rows));
  return SetScattered(node, list, rows, 2);
}

absl::Status LowerListSetItem(NodeContext& node, const ListOptions& options) {
  const Tensor row = InsertAxis(node.Raw(2), 0);
  ASSIGN_OR_RETURN(const Tensor list, ListToWrite(node, row));
  if (options.resize_if_index_out_of_bounds) return SetScattered(node, list, row, 1);
  if (list.shape[0] == 0) return Invalid("the index is not in the list");
  // The starts along the other axes are clamped to 0.
  const Tensor starts = Broadcast(Reshape(CheckedIndices(node, 1, list), {}), {list.rank()});
  return SetList(node, UpdateSlice(list, row, starts));
}

absl::Status LowerListPushBack(NodeContext& node, const ListOptions& /*options*/) {
  const Tensor row = InsertAxis(node.Raw(1), 0);
  ASSIGN_OR_RETURN(const Tensor list, ListToWrite(node, row));
  return SetList(node, Concat({list, row}, 0));
}

absl::Status LowerListPopBack(NodeContext& node, const ListOptions& /*options*/) {
  ASSIGN_OR_RETURN(const Tensor list, ListToRead(node, 1));
  const int64_t last = list.shape[0] - 1;
  if (last < 0) return Invalid("the list is empty");
  RETURN_IF_ERROR(SetList(node, SliceAxis(list, 0, 0, last)));
  return node.Set(Take(list, 0, last), 1);
}

absl::Status LowerListResize(NodeContext& node) {
  ASSIGN_OR_RETURN(const Tensor list, ListOf(node));
  ASSIGN_OR_RETURN(const int64_t length, node.OneInt(1));
  if (length < 0) return Invalid("a list cannot have ", length, " elements");
  return SetList(node, FitAxis(list, 0, length));
}

// For one index as for many.
absl::Status LowerListGather(NodeContext& node, const ListOptions& /*options*/) {
  ASSIGN_OR_RETURN(const Tensor list, ListToRead(node, 2));
  return node.Set(GatherAxis(list, 0, CheckedIndices(node, 1, list)));
}

absl::Status LowerListStack(NodeContext& node, const ListOptions& options) {
  ASSIGN_OR_RETURN(const Tensor list, ListToRead(node, 1));
  if (options.num_elements >= 0 && options.num_elements != list.shape[0])
    return Invalid("the list has ", list.shape[0], " elements, not ", options.num_elements);
  return node.Set(list);
}

absl::Status LowerListConcat(NodeContext& node, const ListOptions& /*options*/) {
  ASSIGN_OR_RETURN(const Tensor list, ListToRead(node, 1));
  if (list.rank() < 2) return Invalid("scalars cannot be concatenated");
  const int64_t length = list.shape[0];
  RETURN_IF_ERROR(node.Set(
      Reshape(list, Join({length * list.shape[1]}, Subshape(list.shape, 2, list.rank())))));
  return node.Set(
      Full(node.builder(), node.OutputType(1), {length}, NumberOfInteger(list.shape[1])), 1);
}

absl::Status LowerListLength(NodeContext& node) {
  ASSIGN_OR_RETURN(const Tensor list, ListOf(node));
  return node.Set(node.builder().Scalar(DataType::kInt32, NumberOfInteger(list.shape[0])));
}

}  // namespace

bool IsBlankList(const Tensor& list) { return list.rank() == 2 && list.shape[1] == 0; }

Tensor WithElementsLike(const Tensor& list, const Tensor& like) {
  if (!IsBlankList(list) || like.rank() == 0) return list;
  return Full(*list.builder, like.type, Join({list.shape[0]}, ShapeOfElements(like)), {});
}

absl::Status SetList(const NodeContext& node, const Tensor& list, int output) {
  if (!node.OutputInfo(output).list) return Unsupported("output ", output, " is not a list");
  RETURN_IF_ERROR(node.builder().status());
  node.lowering().Set(node.node().outputs[output], list);
  return absl::OkStatus();
}

void TypeLists(Subgraph& subgraph) {
  const auto is_list = [&](int tensor) { return tensor >= 0 && subgraph.tensors[tensor].list; };
  for (const int index : subgraph.order) {
    const Node& node = subgraph.nodes[index];
    const auto* options = std::any_cast<ListOptions>(&node.options);
    for (size_t i = 0; i < node.outputs.size() && i < node.inputs.size(); ++i) {
      if (!is_list(node.outputs[i])) continue;
      DataType& type = subgraph.tensors[node.outputs[i]].type;
      if (options != nullptr) {
        type = ElementType(*options).value_or(type);
      } else if (is_list(node.inputs[i])) {
        // A loop, and an op that changes a list, has that at the same position on both sides.
        type = subgraph.tensors[node.inputs[i]].type;
      }
    }
  }
}

OpList ListOps() {
  const auto row = [](OpCode op, const OpFunction& lower) {
    return OpSpec{.op = op, .types = kAnyType, .lower = lower, .takes_lists = true};
  };
  return {
      row(Custom("FlexEmptyTensorList"), LowerEmptyList),
      row(Custom("FlexTensorListConcatV2"), LowerListConcat),
      row(Custom("FlexTensorListFromTensor"), LowerListFromTensor),
      row(Custom("FlexTensorListGather"), LowerListGather),
      row(kListGetItem, LowerListGather),
      row(Custom("FlexTensorListLength"), LowerListLength),
      row(Custom("FlexTensorListPopBack"), LowerListPopBack),
      row(Custom("FlexTensorListPushBack"), LowerListPushBack),
      row(Custom("FlexTensorListReserve"), LowerListReserve),
      row(Custom("FlexTensorListResize"), LowerListResize),
      row(Custom("FlexTensorListScatterIntoExistingList"), LowerScatterIntoList),
      row(Custom("FlexTensorListScatterV2"), LowerListScatter),
      row(kListSetItem, LowerListSetItem),
      row(Custom("FlexTensorListStack"), LowerListStack),
  };
}

}  // namespace litegpu
