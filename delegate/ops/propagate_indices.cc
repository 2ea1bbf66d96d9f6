// How slices, gathers and scatters propagate bounded shapes.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "common/base/integers.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct CountedRange {
  Size first = 0;
  Size count;
  int64_t step = 1;
};

Tensor Cut(const Tensor& x, int axis, const CountedRange& range) {
  const int64_t count = range.count.most();
  if (count == 0) return SliceAxis(x, axis, 0, 0);
  const int64_t first = range.first.most();
  if (range.first.IsConstant() && range.step == 1 && first + count <= x.shape[axis])
    return SliceAxis(x, axis, first, count);
  const double step = count > 1 ? static_cast<double>(range.step) : 0;
  return GatherAxis(x, axis, Positions(*x.builder, count) * step + range.first.On(*x.builder));
}

absl::Status PropagateSlice(NodeContext& node) {
  constexpr absl::string_view kOutside = "Invalid begin and size.";
  Tensor x = node.Raw(0);
  const Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Sizes begin, SizesIn(node, 1));
  ASSIGN_OR_RETURN(Sizes result, SizesIn(node, 2));
  if (begin.size() != sizes.size() || result.size() != sizes.size()) return CannotPropagate();
  for (int axis = 0; axis < x.rank(); ++axis) {
    // A count that may be -1 may mean the rest.
    if (result[axis] == -1) {
      result[axis] = sizes[axis] - begin[axis];
    } else if (!EnvironmentOf(node).IsAtMost(0, result[axis])) {
      return CannotPropagate();
    }
    RETURN_IF_ERROR(RequireAtMost(node, 0, begin[axis], kOutside));
    RETURN_IF_ERROR(RequireAtMost(node, 0, result[axis], kOutside));
    RETURN_IF_ERROR(RequireAtMost(node, begin[axis] + result[axis], sizes[axis], kOutside));
    x = Cut(x, axis, {begin[axis], result[axis]});
  }
  return SetBounded(node, x, result);
}

// A negative index counts from the end.
absl::StatusOr<Size> FromStart(const ShapeEnvironment& environment, const Size& index,
                               const Size& size) {
  if (environment.IsAtMost(0, index)) return index;
  if (environment.IsAtMost(index, -1)) return size + index;
  return CannotPropagate();
}

// x[begin:end:step], where either end may be left open.
absl::StatusOr<CountedRange> RangeBetween(ShapeEnvironment& environment, const Size& size,
                                          const std::optional<Size>& begin,
                                          const std::optional<Size>& end, int64_t step) {
  const Size low = step > 0 ? 0 : -1;
  const Size high = size + low;
  const auto resolve = [&](const std::optional<Size>& index, bool at_low) -> absl::StatusOr<Size> {
    if (!index) return at_low ? low : high;
    ASSIGN_OR_RETURN(const Size position, FromStart(environment, *index, size));
    return environment.Min(environment.Max(position, low), high);
  };
  ASSIGN_OR_RETURN(const Size first, resolve(begin, step > 0));
  ASSIGN_OR_RETURN(const Size stop, resolve(end, step < 0));
  const Size span = environment.Max(step > 0 ? stop - first : first - stop, 0);
  if (std::abs(step) == 1) return CountedRange{first, span, step};
  if (!span.IsConstant()) return CannotPropagate();
  return CountedRange{first, CeilDiv(span.most(), std::abs(step)), step};
}

absl::StatusOr<CountedRange> OneElement(const NodeContext& node, const Size& size,
                                        const Size& index) {
  constexpr absl::string_view kOutside = "the index is out of range";
  ASSIGN_OR_RETURN(const Size position, FromStart(EnvironmentOf(node), index, size));
  RETURN_IF_ERROR(RequireAtMost(node, 0, position, kOutside));
  RETURN_IF_ERROR(RequireAtMost(node, position + 1, size, kOutside));
  return CountedRange{position, 1};
}

absl::Status PropagateStridedSlice(NodeContext& node, const StridedSliceOptions& options) {
  constexpr size_t kMostBounds = 16;
  Tensor x = node.Raw(0);
  const Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Sizes begin, SizesIn(node, 1));
  ASSIGN_OR_RETURN(const Sizes end, SizesIn(node, 2));
  ASSIGN_OR_RETURN(const Dims steps, node.Ints(3));
  if (options.offset || begin.size() != steps.size() || end.size() != steps.size() ||
      steps.size() > kMostBounds || std::ranges::count(steps, 0) > 0)
    return CannotPropagate();
  int unnamed = x.rank();
  for (size_t i = 0; i < steps.size(); ++i)
    unnamed -= IsMasked(options.ellipsis_mask | options.new_axis_mask, i) ? 0 : 1;
  if (unnamed < 0) return CannotPropagate();

  Sizes result;
  int axis = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto bound = [&](int32_t mask, const Sizes& values) {
      return IsMasked(mask, i) ? std::nullopt : std::optional(values[i]);
    };
    const std::optional<Size> from = bound(options.begin_mask, begin);
    if (IsMasked(options.ellipsis_mask, i)) {
      for (; unnamed > 0; --unnamed) result.push_back(sizes[axis++]);
    } else if (IsMasked(options.new_axis_mask, i)) {
      result.emplace_back(1);
    } else {
      const bool shrinks = IsMasked(options.shrink_axis_mask, i);
      ASSIGN_OR_RETURN(const CountedRange range,
                       shrinks ? OneElement(node, sizes[axis], from.value_or(steps[i] > 0 ? 0 : -1))
                               : RangeBetween(EnvironmentOf(node), sizes[axis], from,
                                              bound(options.end_mask, end), steps[i]));
      if (!shrinks) result.push_back(range.count);
      x = Cut(x, axis++, range);
    }
  }
  result = Joined(result, Subsizes(sizes, axis, x.rank()));
  return SetBounded(node, Reshape(x, Largest(result)), result);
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

}  // namespace

Propagators IndexPropagators() {
  return {
      {builtin::kSlice, PropagateSlice},         {builtin::kStridedSlice, PropagateStridedSlice},
      {builtin::kGather, PropagateGather},       {builtin::kGatherNd, PropagateGatherNd},
      {builtin::kScatterNd, PropagateScatterNd},
  };
}

}  // namespace litegpu
