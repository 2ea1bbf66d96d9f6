// Python's slices, whose bounds the device reads wherever they decide no size.

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "common/base/integers.h"
#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/index_terms.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// Python's x[begin:end:step], where either end may be left open.
SliceRange PythonRange(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
                       int64_t step, bool end_is_offset) {
  const int64_t low = step > 0 ? 0 : -1;
  const auto resolve = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, size + low);
  };
  const int64_t first = begin ? resolve(*begin) : step > 0 ? 0 : size - 1;
  const int64_t stop = end ? resolve(*end + (end_is_offset ? first : 0)) : step > 0 ? size : -1;
  const int64_t count =
      CeilDiv(std::max<int64_t>(step > 0 ? stop - first : first - stop, 0), std::abs(step));
  return {count > 0 ? first : 0, count, step};
}

struct SliceBounds {
  Dims begin;
  Dims end;
  // The elements of `begin` that the device reads.
  std::vector<size_t> moving = {};
  // For those that begin a window, as in x[i:i + n], its length.
  std::map<size_t, int64_t> windows = {};
};

std::optional<int64_t> WindowLength(const NodeContext& node, const StridedSliceOptions& options,
                                    size_t i) {
  const std::optional<IndexTerm> begin = TermsOfInput(node, 1)[i];
  const std::optional<IndexTerm> end = TermsOfInput(node, 2)[i];
  if (!node.lowering().capabilities().assumes_shapes || !end ||
      IsMasked(options.begin_mask | options.end_mask, i))
    return std::nullopt;
  if (options.offset) return IndexTerm().DistanceTo(*end);
  return begin ? begin->DistanceTo(*end) : std::nullopt;
}

// Succeeds for such slices as x[:, i] and x[i:i + n], where what is not constant decides no size.
std::optional<SliceBounds> MovingBounds(const NodeContext& node,
                                        const StridedSliceOptions& options) {
  constexpr int64_t kMostBounds = 16;
  const int64_t count = ElementCount(node.ShapeOf(1));
  if (!CanMove(node, 1) || count > kMostBounds || count != ElementCount(node.ShapeOf(2)))
    return std::nullopt;
  const PartlyKnown begin = ConstantElements(node, 1);
  const PartlyKnown end = ConstantElements(node, 2);
  SliceBounds bounds;
  for (size_t i = 0; i < begin.size(); ++i) {
    bounds.begin.push_back(begin[i].value_or(0));
    bounds.end.push_back(end[i].value_or(0));
    if (IsMasked(options.ellipsis_mask | options.new_axis_mask, i)) continue;
    const bool has_begin = begin[i] || IsMasked(options.begin_mask, i);
    if (IsMasked(options.shrink_axis_mask, i)) {
      if (!has_begin) bounds.moving.push_back(i);
    } else if (!has_begin || !(end[i] || IsMasked(options.end_mask, i))) {
      const std::optional<int64_t> length = WindowLength(node, options, i);
      if (!length) return std::nullopt;
      bounds.windows[i] = *length;
    }
  }
  return bounds;
}

absl::StatusOr<SliceBounds> KnownBounds(const NodeContext& node) {
  SliceBounds bounds;
  ASSIGN_OR_RETURN(bounds.begin, node.Ints(1));
  ASSIGN_OR_RETURN(bounds.end, node.Ints(2));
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
  const Dims& begin = bounds.begin;
  const Dims& end = bounds.end;
  ASSIGN_OR_RETURN(const Dims steps, node.Ints(3));
  if (begin.size() != end.size() || begin.size() != steps.size() || begin.size() > kMaskBits)
    return Invalid("the begin, end and strides differ in length");
  int named = 0;
  for (size_t i = 0; i < begin.size(); ++i)
    named += IsMasked(options.ellipsis_mask, i) || IsMasked(options.new_axis_mask, i) ? 0 : 1;
  if (named > x.rank())
    return Invalid("a slice names ", named, " axes of shape ", ToString(x.shape));

  SliceRanges ranges;
  Shape shape;
  int unnamed = x.rank() - named;
  const auto take_unnamed = [&] {
    for (; unnamed > 0; --unnamed)
      shape.push_back(ranges.emplace_back(SliceRange{.count = x.shape[ranges.size()]}).count);
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    if (IsMasked(options.ellipsis_mask, i)) {
      take_unnamed();
    } else if (IsMasked(options.new_axis_mask, i)) {
      shape.push_back(1);
    } else if (steps[i] == 0) {
      return Invalid("stride value has to be non-zero");
    } else if (std::ranges::count(bounds.moving, i) > 0) {
      x = PickMoving(node, x, static_cast<int>(ranges.size()), static_cast<int64_t>(i));
      ranges.push_back({.count = 1});
    } else if (const auto window = bounds.windows.find(i); window != bounds.windows.end()) {
      const auto axis = static_cast<int>(ranges.size());
      x = PickWindow(node, x, axis, static_cast<int64_t>(i), window->second, steps[i]);
      shape.push_back(ranges.emplace_back(SliceRange{.count = x.shape[axis]}).count);
    } else {
      const auto bound = [&](int32_t mask, int64_t value) {
        return IsMasked(mask, i) ? std::nullopt : std::optional(value);
      };
      const int64_t size = x.shape[ranges.size()];
      if (IsMasked(options.shrink_axis_mask, i)) {
        const int64_t index = bound(options.begin_mask, begin[i]).value_or(steps[i] > 0 ? 0 : -1);
        ranges.push_back({index < 0 ? index + size : index, 1});
      } else {
        shape.push_back(ranges
                            .emplace_back(PythonRange(size, bound(options.begin_mask, begin[i]),
                                                      bound(options.end_mask, end[i]), steps[i],
                                                      options.offset))
                            .count);
      }
    }
  }
  take_unnamed();
  return node.Set(Reshape(Slice(x, ranges), shape));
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
  ASSIGN_OR_RETURN(const SliceBounds bounds, KnownBounds(node));
  return SetStridedSlice(node, options, bounds);
}

}  // namespace

OpList StridedSliceOps() {
  return {
      {.op = builtin::kStridedSlice,
       .max_version = 8,
       .types = kAnyType,
       .lower = LowerStridedSlice},
  };
}

}  // namespace litegpu
