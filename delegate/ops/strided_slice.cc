// SLICE and Python's slices, whose bounds the device reads wherever they decide no size.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/base/integers.h"
#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/index_lists.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct CountedRange {
  Size first = 0;
  Size count;
  int64_t step = 1;
};

// Takes one range for each axis, at its largest.
Tensor Cut(Tensor x, const std::vector<CountedRange>& ranges) {
  SliceRanges fixed;
  for (const auto& [first, counted, step] : ranges) {
    const auto axis = static_cast<int>(fixed.size());
    const int64_t count = counted.most();
    const SliceRange range = {count > 0 ? first.most() : 0, count, count > 1 ? step : 1};
    const bool fits =
        count == 0 || (first.IsConstant() && SliceShape({x.shape[axis]}, {range}).ok());
    fixed.push_back(fits ? range : SliceRange{.count = count});
    if (!fits)
      x = GatherAxis(
          x, axis,
          Positions(*x.builder, count) * static_cast<double>(range.step) + first.On(*x.builder));
  }
  return Slice(x, fixed);
}

// Whether the device can read `begin`, the second input, so that a change needs no new plan.
bool CanMove(const NodeContext& node) {
  return DeviceType(node.Info(1).type, node.lowering().capabilities()).ok() &&
         !node.ReadsBounded() && !node.IsConstant(1);
}

// One element of an input, as far as it is known without the input's value.
std::optional<Size> IndexIn(const NodeContext& node, int input, size_t i) {
  const Sizes list = IndexList(node.lowering().subgraph(), node.InputTensor(input));
  if (std::ssize(list) != ElementCount(node.ShapeOf(input))) return std::nullopt;
  return list[i];
}

std::optional<int64_t> ConstantIn(const NodeContext& node, int input, size_t i) {
  const std::optional<Size> index = IndexIn(node, input, i);
  return index ? index->AsConstant() : std::nullopt;
}

// A size of -1 runs to the end, which is a fixed size only where `begin` is constant.
std::optional<Dims> FixedSize(const NodeContext& node, const Shape& shape, Dims size) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] != -1) continue;
    const int64_t begin = ConstantIn(node, 1, axis).value_or(-1);
    if (begin < 0 || begin > shape[axis]) return std::nullopt;
    size[axis] = shape[axis] - begin;
  }
  return size;
}

absl::Status LowerMovingSlice(NodeContext& node, const Dims& size) {
  Tensor x = node.Raw(0);
  const Tensor begin = Reshape(node.Indices(1), {x.rank()});
  Dims most;
  for (int axis = 0; axis < x.rank(); ++axis) most.push_back(x.shape[axis] - size[axis]);
  if (std::ranges::any_of(most, [](int64_t room) { return room < 0; }))
    return Invalid("Invalid begin and size.");
  node.builder().RequireRange(begin, 0, most, "Invalid begin and size.");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (most[axis] > 0)
      x = GatherAxis(
          x, axis, Cast(Positions(node.builder(), size[axis]), begin.type) + Take(begin, 0, axis));
  }
  return node.Set(x);
}

absl::Status LowerSlice(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(Sizes result, SizesIn(node, 2));
  if (std::ssize(result) != x.rank() || ElementCount(node.ShapeOf(1)) != x.rank())
    return Invalid("the begin and size do not fit shape ", ToString(x.shape));
  if (std::ranges::any_of(result, [](const Size& count) { return count.most() < -1; }))
    return Invalid("Invalid size.");
  if (CanMove(node) && AreConstant(result)) {
    if (const auto fixed = FixedSize(node, x.shape, Largest(result)))
      return LowerMovingSlice(node, *fixed);
  }
  ASSIGN_OR_RETURN(const Sizes begin, SizesIn(node, 1));
  const Sizes sizes = SizesOf(node, 0);
  std::vector<CountedRange> ranges;
  for (int axis = 0; axis < x.rank(); ++axis) {
    // A count that may be -1 may mean the rest.
    if (result[axis] == -1) {
      result[axis] = sizes[axis] - begin[axis];
    } else if (!EnvironmentOf(node).IsAtMost(0, result[axis])) {
      return CannotPropagate();
    }
    const std::string outside = absl::StrCat("Invalid begin and size. They leave axis ", axis);
    for (const Size& room : {begin[axis], result[axis], sizes[axis] - begin[axis] - result[axis]})
      RETURN_IF_ERROR(RequireAtMost(node, 0, room, outside));
    ranges.push_back({begin[axis], result[axis]});
  }
  return SetBounded(node, Cut(x, ranges), result);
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
                                          const std::optional<Size>& begin, std::optional<Size> end,
                                          int64_t step, bool end_is_offset) {
  const Size low = step > 0 ? 0 : -1;
  const Size high = size + low;
  const auto resolve = [&](const std::optional<Size>& index, bool at_low) -> absl::StatusOr<Size> {
    if (!index) return at_low ? low : high;
    ASSIGN_OR_RETURN(const Size position, FromStart(environment, *index, size));
    return environment.Min(environment.Max(position, low), high);
  };
  ASSIGN_OR_RETURN(const Size first, resolve(begin, step > 0));
  if (end && end_is_offset) end = *end + first;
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

struct SliceBounds {
  Sizes begin;
  Sizes end;
  // The elements of `begin` that the device reads.
  std::vector<size_t> moving = {};
  // For those that begin a window, as in x[i:i + n], its length.
  std::map<size_t, int64_t> windows = {};
};

std::optional<int64_t> WindowLength(const NodeContext& node, const StridedSliceOptions& options,
                                    size_t i) {
  const std::optional<Size> begin = options.offset ? Size(0) : IndexIn(node, 1, i);
  const std::optional<Size> end = IndexIn(node, 2, i);
  if (!node.lowering().capabilities().assumes_shapes || !begin || !end ||
      IsMasked(options.begin_mask | options.end_mask, i))
    return std::nullopt;
  return (*end - *begin).AsConstant();
}

// Succeeds for such slices as x[:, i] and x[i:i + n], where what is not constant decides no size.
std::optional<SliceBounds> MovingBounds(const NodeContext& node,
                                        const StridedSliceOptions& options) {
  constexpr int64_t kMostBounds = 16;
  const int64_t count = ElementCount(node.ShapeOf(1));
  if (!CanMove(node) || count > kMostBounds || count != ElementCount(node.ShapeOf(2)))
    return std::nullopt;
  SliceBounds bounds;
  for (size_t i = 0; std::cmp_less(i, count); ++i) {
    const std::optional<int64_t> begin = ConstantIn(node, 1, i);
    const std::optional<int64_t> end = ConstantIn(node, 2, i);
    bounds.begin.emplace_back(begin.value_or(0));
    bounds.end.emplace_back(end.value_or(0));
    if (IsMasked(options.ellipsis_mask | options.new_axis_mask, i)) continue;
    const bool has_begin = begin || IsMasked(options.begin_mask, i);
    if (IsMasked(options.shrink_axis_mask, i)) {
      if (!has_begin) bounds.moving.push_back(i);
    } else if (!has_begin || !(end || IsMasked(options.end_mask, i))) {
      const std::optional<int64_t> length = WindowLength(node, options, i);
      if (!length) return std::nullopt;
      bounds.windows[i] = *length;
    }
  }
  return bounds;
}

// The one element along `axis` that element `position` of `begin` names, from the end if negative.
Tensor PickMoving(const NodeContext& node, const Tensor& x, int axis, int64_t position) {
  const Tensor begin = node.Indices(1);
  const Tensor index = SliceAxis(Reshape(begin, {begin.count()}), 0, position, 1);
  const int64_t size = x.shape[axis];
  node.builder().RequireRange(index, -size, {size - 1}, "the index is out of range");
  return GatherAxis(x, axis, Select(Less(index, 0), index + static_cast<double>(size), index));
}

// The plan assumes that the window lies within the axis. Where it does not, it is cut short or
// counts from the end, which takes another plan.
Tensor PickWindow(const NodeContext& node, const Tensor& x, int axis, int64_t position,
                  int64_t length, int64_t step) {
  GraphBuilder& builder = node.builder();
  const int64_t size = x.shape[axis];
  if (step < 0 || length <= 0 || length > size) {
    builder.Check(WithCause(Cause::kOtherShape, Invalid("a window does not fit")));
    return x;
  }
  const Tensor begin = node.Indices(1);
  const Tensor first = SliceAxis(Reshape(begin, {begin.count()}), 0, position, 1);
  builder.RequireRange(first, 0, {size - length}, "a window is cut short", Cause::kOtherShape);
  const Tensor offsets = Positions(builder, CeilDiv(length, step)) * static_cast<double>(step);
  return GatherAxis(x, axis, Cast(offsets, first.type) + first);
}

absl::Status SetStridedSlice(const NodeContext& node, const StridedSliceOptions& options,
                             const SliceBounds& bounds) {
  constexpr size_t kMaskBits = 32;
  Tensor x = node.Raw(0);
  const auto& [begin, end, moving, windows] = bounds;
  ASSIGN_OR_RETURN(const Dims steps, node.Ints(3));
  if (begin.size() != end.size() || begin.size() != steps.size() || begin.size() > kMaskBits)
    return Invalid("the begin, end and strides differ in length");
  int named = 0;
  for (size_t i = 0; i < begin.size(); ++i)
    named += IsMasked(options.ellipsis_mask, i) || IsMasked(options.new_axis_mask, i) ? 0 : 1;
  if (named > x.rank())
    return Invalid("a slice names ", named, " axes of shape ", ToString(x.shape));

  const Sizes sizes = SizesOf(node, 0);
  std::vector<CountedRange> ranges;
  Sizes result;
  int unnamed = x.rank() - named;
  const auto take_unnamed = [&] {
    for (; unnamed > 0; --unnamed) ranges.push_back({0, result.emplace_back(sizes[ranges.size()])});
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto axis = static_cast<int>(ranges.size());
    const auto bound = [&](int32_t mask, const Size& value) {
      return IsMasked(mask, i) ? std::nullopt : std::optional(value);
    };
    const std::optional<Size> from = bound(options.begin_mask, begin[i]);
    if (IsMasked(options.ellipsis_mask, i)) {
      take_unnamed();
    } else if (IsMasked(options.new_axis_mask, i)) {
      result.emplace_back(1);
    } else if (steps[i] == 0) {
      return Invalid("stride value has to be non-zero");
    } else if (std::ranges::count(moving, i) > 0) {
      x = PickMoving(node, x, axis, static_cast<int64_t>(i));
      ranges.push_back({0, 1});
    } else if (windows.contains(i)) {
      x = PickWindow(node, x, axis, static_cast<int64_t>(i), windows.at(i), steps[i]);
      ranges.push_back({0, result.emplace_back(x.shape[axis])});
    } else if (IsMasked(options.shrink_axis_mask, i)) {
      ASSIGN_OR_RETURN(ranges.emplace_back(),
                       OneElement(node, sizes[axis], from.value_or(steps[i] > 0 ? 0 : -1)));
    } else {
      ASSIGN_OR_RETURN(ranges.emplace_back(),
                       RangeBetween(EnvironmentOf(node), sizes[axis], from,
                                    bound(options.end_mask, end[i]), steps[i], options.offset));
      result.push_back(ranges.back().count);
    }
  }
  take_unnamed();
  return SetBounded(node, Reshape(Cut(x, ranges), Largest(result)), result);
}

absl::Status LowerStridedSlice(NodeContext& node, const StridedSliceOptions& options) {
  if (const std::optional<SliceBounds> moving = MovingBounds(node, options)) {
    // Dequantised weights are lowered as they are first read, and must outlast a rewinding.
    std::ignore = node.Raw(0);
    const GraphBuilder::Mark before = node.builder().Here();
    absl::Status status = SetStridedSlice(node, options, *moving);
    if (!HasCause(status, Cause::kOtherShape)) return status;
    node.builder().Rewind(before);
  }
  SliceBounds bounds;
  ASSIGN_OR_RETURN(bounds.begin, SizesIn(node, 1));
  ASSIGN_OR_RETURN(bounds.end, SizesIn(node, 2));
  return SetStridedSlice(node, options, bounds);
}

}  // namespace

OpList StridedSliceOps() {
  return {
      {.op = builtin::kSlice,
       .max_version = 8,
       .types = kAnyType,
       .lower = LowerSlice,
       .propagate = LowerSlice,
       .flex = {"FlexSlice"}},
      {.op = builtin::kStridedSlice,
       .max_version = 8,
       .types = kAnyType,
       .lower = LowerStridedSlice,
       .propagate = LowerStridedSlice,
       .flex = {"FlexStridedSlice"}},
  };
}

}  // namespace litegpu
