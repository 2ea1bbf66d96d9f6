// Ops that follow indices. The messages for those out of range are the host's.

#include "common/builder/ops/indexing.h"

#include <algorithm>
#include <limits>

#include "common/builder/ops/reduction.h"
#include "delegate/ops/families.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ReverseSequenceOptions {
  int32_t seq_dim = 0;
  int32_t batch_dim = 0;
  LITEGPU_FIELDS(seq_dim, batch_dim)
};

struct OneHotOptions {
  int32_t axis = -1;
  LITEGPU_FIELDS(axis)
};

absl::Status LowerGather(NodeContext& node, const GatherOptions& options) {
  return SetGathered(node, options.axis, options.batch_dims);
}

// The op's own check knows only the largest size.
void RequireBelow(const Tensor& indices, const Sizes& sizes, const Size& limit,
                  absl::string_view message) {
  if (limit.IsConstant()) return;
  GraphBuilder& builder = *indices.builder;
  const Tensor outside =
      LessEqual(Cast(limit.On(builder), StorageOf(indices.arithmetic())), indices);
  builder.RequireRange(ReduceAxes(Filled(outside, sizes), Combine::kMax, Iota(indices.rank())), 0,
                       {0}, message);
}

// The padding of the indices becomes 0, which is in range unless the source is empty.
absl::Status PropagateGathered(NodeContext& node, const Sizes& result) {
  if (node.Raw(0).count() == 0) return CannotPropagate();
  RETURN_IF_ERROR(CheckGrowth(node, result));
  return LowerPadded(node, result, {{1, Filled(node.Indices(1), SizesOf(node, 1))}});
}

absl::Status PropagateGather(NodeContext& node, const GatherOptions& options) {
  const Sizes sizes = SizesOf(node, 0);
  const Sizes picked = SizesOf(node, 1);
  const auto rank = static_cast<int>(sizes.size());
  const Tensor indices = node.Indices(1);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, rank));
  const int batch = options.batch_dims;
  if (batch < 0 || batch > std::min(axis, indices.rank()) ||
      Subsizes(sizes, 0, batch) != Subsizes(picked, 0, batch))
    return CannotPropagate();
  RequireBelow(indices, picked, sizes[axis], "gather index out of bounds");
  return PropagateGathered(node,
                           Joined(Subsizes(sizes, 0, axis), Subsizes(picked, batch, indices.rank()),
                                  Subsizes(sizes, axis + 1, rank)));
}

absl::Status LowerEmbeddingLookup(NodeContext& node) {
  const Tensor table = IsFloat(node.OutputInfo().type) ? node.Weights(1) : node.Raw(1);
  const Tensor indices = node.Indices(0);
  if (table.rank() < 2 || indices.rank() != 1)
    return Invalid("indices ", ToString(indices.shape), " and a table ", ToString(table.shape),
                   " do not make a lookup");
  node.builder().RequireRange(indices, 0, {table.shape[0] - 1},
                              "Embedding Lookup: index out of bounds.");
  return node.Set(GatherAxis(table, 0, indices));
}

// Coordinates along the last axis, which name slices of a tensor.
struct Slices {
  static absl::StatusOr<Slices> Of(const Tensor& coordinates, const Shape& shape,
                                   absl::string_view out_of_range) {
    RETURN_IF_ERROR(CheckShape(shape));
    if (coordinates.rank() < 1 || coordinates.shape.back() > Rank(shape)) {
      return Invalid("indices ", ToString(coordinates.shape), " do not fit shape ",
                     ToString(shape));
    }
    const auto depth = static_cast<int>(coordinates.shape.back());
    Dims most = Subshape(shape, 0, depth);
    for (int64_t& size : most) --size;
    coordinates.builder->RequireRange(coordinates, 0, most, out_of_range);
    return Slices{
        FlattenCoordinates(coordinates, Subshape(shape, 0, depth)),
        Join({ElementCount(Subshape(shape, 0, depth))}, Subshape(shape, depth, Rank(shape)))};
  }

  Tensor rows;
  // The tensor's shape, with the indexed axes merged into the first.
  Shape stacked;
};

absl::Status LowerGatherNd(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Slices slices,
                   Slices::Of(node.Indices(1), x.shape, "gather_nd index out of bounds"));
  return node.Set(GatherAxis(Reshape(x, slices.stacked), 0, slices.rows));
}

absl::Status PropagateGatherNd(NodeContext& node) {
  const Sizes sizes = SizesOf(node, 0);
  Sizes picked = SizesOf(node, 1);
  if (picked.empty() || !picked.back().IsConstant() || picked.back().most() > std::ssize(sizes))
    return CannotPropagate();
  const auto depth = static_cast<int>(picked.back().most());
  picked.pop_back();
  const Tensor coordinates = node.Indices(1);
  for (int axis = 0; axis < depth; ++axis) {
    RequireBelow(Take(coordinates, coordinates.rank() - 1, axis), picked, sizes[axis],
                 "gather_nd index out of bounds");
  }
  return PropagateGathered(node,
                           Joined(picked, Subsizes(sizes, depth, static_cast<int>(sizes.size()))));
}

absl::Status LowerScatterNd(NodeContext& node) {
  const Tensor updates = node.Raw(1);
  const Tensor coordinates = node.Indices(0);
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(2));
  ASSIGN_OR_RETURN(const Slices slices,
                   Slices::Of(coordinates, shape, "scatter_nd index out of bounds"));
  return node.Set(Reshape(ScatterRows(Full(node.builder(), updates.type, slices.stacked, {}),
                                      slices.rows, updates, Combine::kSum),
                          shape));
}

// Inputs: a tensor, coordinates in it, and updates.
template <Combine kCombine>
absl::Status LowerTensorScatter(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Slices slices,
                   Slices::Of(node.Indices(1), x.shape, "scatter index out of bounds"));
  return node.Set(Reshape(
      ScatterRows(Reshape(x, slices.stacked), slices.rows, node.Raw(2), kCombine), x.shape));
}

// The padding adds zeros to the first slice.
absl::Status PropagateScatterNd(NodeContext& node) {
  const Sizes coordinates = SizesOf(node, 0);
  const Sizes updates = SizesOf(node, 1);
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(2));
  const int listed = static_cast<int>(coordinates.size()) - 1;
  if (listed < 0 || listed > std::ssize(updates) || std::ranges::count(shape, 0) > 0 ||
      Subsizes(coordinates, 0, listed) != Subsizes(updates, 0, listed) ||
      !AreConstant(Joined({coordinates.back()}, {updates.begin() + listed, updates.end()})))
    return CannotPropagate();
  return LowerPadded(
      node, {}, {{0, Filled(node.Indices(0), coordinates)}, {1, Filled(node.Raw(1), updates)}});
}

absl::Status LowerSparseToDense(NodeContext& node) {
  Tensor coordinates = node.Indices(0);
  if (coordinates.rank() < 2) coordinates = Reshape(coordinates, {coordinates.count(), 1});
  const Tensor values = node.Raw(2);
  const Tensor background = Reshape(node.Raw(3), {});
  if (background.type != values.type)
    return Unsupported("the default value has type ", Name(background.type), ", unlike the values");
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(1));
  ASSIGN_OR_RETURN(const Slices slices,
                   Slices::Of(coordinates, shape, "sparse_to_dense index out of bounds"));
  return node.Set(Reshape(ScatterRows(Broadcast(background, slices.stacked), slices.rows,
                                      Broadcast(values, slices.rows.shape), Combine::kLast),
                          shape));
}

absl::Status SetSegments(const NodeContext& node, Combine combine, int64_t count) {
  const Tensor x = node.Raw(0);
  const Tensor ids = node.Indices(1);
  if (ids.rank() > x.rank() || ids.shape != Subshape(x.shape, 0, ids.rank()))
    return Invalid("segment ids ", ToString(ids.shape), " do not fit ", ToString(x.shape));
  // Negative ids are dropped, and an empty segment has the extreme finite value.
  node.builder().RequireRange(ids, INT64_MIN, {count - 1},
                              "a segment id is not below the number of segments");
  Number start = Identity(combine, x.arithmetic());
  start.real = std::clamp<double>(start.real, std::numeric_limits<float>::lowest(),
                                  std::numeric_limits<float>::max());
  return node.Set(ScatterRows(Full(node.builder(), StorageOf(x.arithmetic()),
                                   Join({count}, Subshape(x.shape, ids.rank(), x.rank())), start),
                              ids, x, combine));
}

template <Combine kCombine>
absl::Status LowerUnsortedSegments(NodeContext& node) {
  ASSIGN_OR_RETURN(const int64_t count, node.OneInt(2));
  return SetSegments(node, kCombine, count);
}

absl::Status LowerSegmentSum(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims ids, node.Ints(1));
  if (!std::ranges::is_sorted(ids) || (!ids.empty() && ids.front() < 0))
    return Invalid("the segment ids are not sorted from 0 up");
  return SetSegments(node, Combine::kSum, ids.empty() ? 0 : ids.back() + 1);
}

absl::Status LowerOneHot(NodeContext& node, const OneHotOptions& options) {
  const Tensor indices = node.Indices(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, indices.rank() + 1));
  ASSIGN_OR_RETURN(const int64_t depth, node.OneInt(1));
  const Tensor chosen = Equal(InsertAxis(indices, axis),
                              Cast(Positions(node.builder(), depth, axis, indices.rank() + 1),
                                   StorageOf(indices.arithmetic())));
  return node.Set(Select(chosen, Reshape(node.Raw(2), {}), Reshape(node.Raw(3), {})));
}

absl::Status LowerReverseSequence(NodeContext& node, const ReverseSequenceOptions& options) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int batch_axis, ResolveAxis(options.batch_dim, x.rank()));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.seq_dim, x.rank()));
  if (axis == batch_axis) return Invalid("seq_dim and batch_dim are the same");
  const Tensor given = Reshape(node.Indices(1), {x.shape[batch_axis], 1});
  node.builder().RequireRange(given, 0, {x.shape[axis]}, "a sequence length is out of range");

  Dims order = {batch_axis, axis};
  std::ranges::copy_if(Iota(x.rank()), std::back_inserter(order),
                       [&](int64_t other) { return other != axis && other != batch_axis; });
  const Tensor lengths = Cast(given, DataType::kInt32);
  const Tensor steps = Positions(node.builder(), x.shape[axis]);
  return node.Set(Transpose(GatherAxis(Transpose(x, order), 1,
                                       Select(Less(steps, lengths), lengths - 1 - steps, steps), 1),
                            InversePermutation(order)));
}

}  // namespace

absl::Status SetGathered(const NodeContext& node, int64_t given_axis, int64_t batch_dims) {
  const Tensor x = node.Raw(0);
  const Tensor indices = node.Indices(1);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, x.rank()));
  const int64_t batch_axes = batch_dims + (batch_dims < 0 ? indices.rank() : 0);
  if (batch_axes < 0 || batch_axes > axis) return Invalid("batch_dims is ", batch_dims);
  node.builder().RequireRange(indices, 0, {x.shape[axis] - 1}, "gather index out of bounds");
  return node.Set(GatherAxis(x, axis, indices, static_cast<int>(batch_axes)));
}

OpList IndexingOps() {
  constexpr TypeSet kSummable = kFloats | kWideIntegers;
  return {
      {.op = builtin::kGather,
       .max_version = 8,
       .types = kAnyType,
       .divisible_input = 0,
       .lower = LowerGather,
       .propagate = PropagateGather,
       .flex = {"FlexGather"}},
      {.op = builtin::kGatherNd,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerGatherNd,
       .propagate = PropagateGatherNd,
       .flex = {"FlexGatherNd"}},
      {.op = builtin::kEmbeddingLookup,
       .max_version = 6,
       .types = kNumbers,
       .typed_input = 1,
       .divisible_input = 1,
       .lower = LowerEmbeddingLookup},
      {.op = builtin::kScatterNd,
       .types = kFloats | kIntegers | kBools,
       .typed_input = 1,
       .lower = LowerScatterNd,
       .propagate = PropagateScatterNd,
       .flex = {"FlexScatterNd"}},
      {.op = builtin::kSparseToDense,
       .max_version = 3,
       .types = kNumbers,
       .typed_input = 2,
       .lower = LowerSparseToDense,
       .flex = {"FlexSparseToDense"}},
      {.op = builtin::kSegmentSum,
       .types = kSummable,
       .lower = LowerSegmentSum,
       .flex = {"FlexSegmentSum"}},
      {.op = builtin::kUnsortedSegmentSum,
       .types = kSummable,
       .lower = LowerUnsortedSegments<Combine::kSum>,
       .flex = {"FlexUnsortedSegmentSum"}},
      {.op = builtin::kUnsortedSegmentProd,
       .types = kSummable,
       .lower = LowerUnsortedSegments<Combine::kProduct>,
       .flex = {"FlexUnsortedSegmentProd"}},
      {.op = builtin::kUnsortedSegmentMax,
       .types = kSummable,
       .lower = LowerUnsortedSegments<Combine::kMax>,
       .flex = {"FlexUnsortedSegmentMax"}},
      {.op = builtin::kUnsortedSegmentMin,
       .types = kSummable,
       .lower = LowerUnsortedSegments<Combine::kMin>,
       .flex = {"FlexUnsortedSegmentMin"}},
      {.op = builtin::kOneHot,
       .types = kNumbers | kBools,
       .typed_input = 2,
       .lower = LowerOneHot,
       .flex = {"FlexOneHot"}},
      {.op = builtin::kReverseSequence,
       .types = kAnyType,
       .lower = LowerReverseSequence,
       .flex = {"FlexReverseSequence"}},
      {.op = Custom("FlexTensorScatterAdd"),
       .types = kSummable,
       .lower = LowerTensorScatter<Combine::kSum>},
      {.op = Custom("FlexTensorScatterUpdate"),
       .types = kFloats | kIntegers | kBools,
       .lower = LowerTensorScatter<Combine::kLast>},
  };
}

}  // namespace litegpu
