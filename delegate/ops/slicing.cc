// Ops that take or replace a box of a tensor.

#include <algorithm>
#include <bit>
#include <numeric>

#include "common/base/integers.h"
#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct SplitOptions {
  int32_t num_splits = 0;
  LITEGPU_FIELDS(num_splits)
};

struct UnpackOptions {
  int32_t num = 0;
  int32_t axis = 0;
  LITEGPU_FIELDS(num, axis)
};

// The device reads `begin`, so a moving window needs no new plan.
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
  ASSIGN_OR_RETURN(const Dims size, node.Ints(2));
  if (Rank(size) != x.rank() || ElementCount(node.ShapeOf(1)) != x.rank())
    return Invalid("the begin and size do not fit shape ", ToString(x.shape));
  if (std::ranges::any_of(size, [](int64_t count) { return count < -1; }))
    return Invalid("Invalid size.");
  const bool movable = DeviceType(node.Info(1).type, node.lowering().capabilities()).ok() &&
                       std::ranges::count(size, -1) == 0;
  if (movable && !node.IsConstant(1)) return LowerMovingSlice(node, size);

  ASSIGN_OR_RETURN(const Dims begin, node.Ints(1));
  SliceRanges ranges;
  for (int axis = 0; axis < x.rank(); ++axis)
    ranges.push_back({begin[axis], size[axis] == -1 ? x.shape[axis] - begin[axis] : size[axis]});
  RETURN_IF_ERROR(WithContext("Invalid begin and size", SliceShape(x.shape, ranges).status()));
  return node.Set(Slice(x, ranges));
}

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

absl::Status SetParts(const NodeContext& node, const Tensor& x, int axis, const Dims& sizes) {
  if (Rank(sizes) != node.output_count() ||
      std::reduce(sizes.begin(), sizes.end()) != x.shape[axis]) {
    return Invalid("axis ", axis, " of ", ToString(x.shape), " cannot be split into ",
                   node.output_count(), " parts of ", ToString(sizes));
  }
  int64_t begin = 0;
  for (int i = 0; i < node.output_count(); begin += sizes[i++])
    RETURN_IF_ERROR(node.Set(SliceAxis(x, axis, begin, sizes[i]), i));
  return absl::OkStatus();
}

absl::Status LowerSplit(NodeContext& node, const SplitOptions& /*options*/) {
  const Tensor x = node.Raw(1);
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(0));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank()));
  return SetParts(node, x, axis, Dims(node.output_count(), x.shape[axis] / node.output_count()));
}

absl::Status LowerSplitV(NodeContext& node, const SplitOptions& /*options*/) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(Dims sizes, node.Ints(1));
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(2));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank()));
  if (auto* const open = std::ranges::find(sizes, -1); open != sizes.end())
    *open = x.shape[axis] - std::reduce(sizes.begin(), sizes.end()) - 1;
  return SetParts(node, x, axis, sizes);
}

absl::Status LowerUnpack(NodeContext& node, const UnpackOptions& options) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, x.rank()));
  if (x.shape[axis] != node.output_count())
    return Invalid("axis ", axis, " of ", ToString(x.shape), " does not have ", node.output_count(),
                   " elements");
  for (int i = 0; i < node.output_count(); ++i) RETURN_IF_ERROR(node.Set(Take(x, axis, i), i));
  return absl::OkStatus();
}

// Starts are clamped so that the update fits, as on the CPU.
absl::Status LowerDynamicUpdateSlice(NodeContext& node) {
  const Tensor x = node.Raw(0);
  Tensor update = node.Raw(1);
  const Tensor starts = Reshape(node.Indices(2), {x.rank()});
  RETURN_IF_ERROR(SliceShape(x.shape,
                             [&] {
                               SliceRanges ranges;
                               for (const int64_t size : update.shape)
                                 ranges.push_back({.count = size});
                               return ranges;
                             }())
                      .status());
  if (update.count() == 0) return node.Set(x);
  Tensor inside = node.builder().Scalar(DataType::kBool, NumberOf(1));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = update.shape[axis];
    if (size == x.shape[axis]) continue;
    const Tensor start =
        Narrow(Clamp(Take(starts, 0, axis), 0, static_cast<double>(x.shape[axis] - size)),
               DataType::kInt32);
    const Tensor offsets = Positions(node.builder(), x.shape[axis], axis, x.rank()) - start;
    inside = And(inside, And(LessEqual(0, offsets), Less(offsets, static_cast<double>(size))));
    if (size > 1) update = GatherAxis(update, axis, Reshape(offsets, {x.shape[axis]}));
  }
  return node.Set(Select(inside, update, x));
}

}  // namespace

absl::Status LowerStridedSlice(NodeContext& node, const StridedSliceOptions& options) {
  constexpr size_t kMaskBits = 32;
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims begin, node.Ints(1));
  ASSIGN_OR_RETURN(const Dims end, node.Ints(2));
  ASSIGN_OR_RETURN(const Dims steps, node.Ints(3));
  if (begin.size() != end.size() || begin.size() != steps.size() || begin.size() > kMaskBits)
    return Invalid("the begin, end and strides differ in length");
  const auto masked = [](int32_t mask, size_t i) { return (mask >> i & 1) != 0; };
  int named = 0;
  for (size_t i = 0; i < begin.size(); ++i)
    named += masked(options.ellipsis_mask, i) || masked(options.new_axis_mask, i) ? 0 : 1;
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
    if (masked(options.ellipsis_mask, i)) {
      take_unnamed();
    } else if (masked(options.new_axis_mask, i)) {
      shape.push_back(1);
    } else if (steps[i] == 0) {
      return Invalid("stride value has to be non-zero");
    } else {
      const auto bound = [&](int32_t mask, int64_t value) {
        return masked(mask, i) ? std::nullopt : std::optional(value);
      };
      const int64_t size = x.shape[ranges.size()];
      if (masked(options.shrink_axis_mask, i)) {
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

OpList SlicingOps() {
  return {
      {.op = builtin::kSlice,
       .max_version = 8,
       .least_inputs = 3,
       .types = kAnyType,
       .lower = LowerSlice},
      {.op = builtin::kStridedSlice,
       .max_version = 8,
       .least_inputs = 4,
       .types = kAnyType,
       .lower = LowerStridedSlice},
      {.op = builtin::kSplit,
       .max_version = 5,
       .least_inputs = 2,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerSplit},
      {.op = builtin::kSplitV,
       .max_version = 3,
       .least_inputs = 3,
       .types = kAnyType,
       .lower = LowerSplitV},
      {.op = builtin::kUnpack, .max_version = 6, .types = kAnyType, .lower = LowerUnpack},
      {.op = builtin::kDynamicUpdateSlice,
       .max_version = 6,
       .least_inputs = 3,
       .types = kAnyType,
       .lower = LowerDynamicUpdateSlice},
  };
}

}  // namespace litegpu
