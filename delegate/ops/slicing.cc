// Ops that take or replace a box of a tensor.

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/index_terms.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct SplitOptions {
  int32_t num_splits = 0;
  LITEGPU_FIELDS(num_splits)
};

// A size of -1 runs to the end, which is a fixed size only where `begin` is constant.
std::optional<Dims> FixedSize(const NodeContext& node, const Shape& shape, Dims size) {
  if (std::ranges::count(size, -1) == 0) return size;
  const PartlyKnown begin = ConstantElements(node, 1);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] != -1) continue;
    if (!begin[axis] || *begin[axis] < 0 || *begin[axis] > shape[axis]) return std::nullopt;
    size[axis] = shape[axis] - *begin[axis];
  }
  return size;
}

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
  if (const auto fixed = CanMove(node, 1) ? FixedSize(node, x.shape, size) : std::nullopt)
    return LowerMovingSlice(node, *fixed);

  ASSIGN_OR_RETURN(const Dims begin, node.Ints(1));
  SliceRanges ranges;
  for (int axis = 0; axis < x.rank(); ++axis)
    ranges.push_back({begin[axis], size[axis] == -1 ? x.shape[axis] - begin[axis] : size[axis]});
  RETURN_IF_ERROR(WithContext("Invalid begin and size", SliceShape(x.shape, ranges).status()));
  return node.Set(Slice(x, ranges));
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
  const Tensor update = node.Raw(1);
  const Tensor starts = Reshape(node.Indices(2), {x.rank()});
  RETURN_IF_ERROR(SliceShape(x.shape,
                             [&] {
                               SliceRanges ranges;
                               for (const int64_t size : update.shape)
                                 ranges.push_back({.count = size});
                               return ranges;
                             }())
                      .status());
  return node.Set(UpdateSlice(x, update, starts));
}

}  // namespace

OpList SlicingOps() {
  return {
      {.op = builtin::kSlice, .max_version = 8, .types = kAnyType, .lower = LowerSlice},
      {.op = builtin::kSplit,
       .max_version = 5,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerSplit},
      {.op = builtin::kSplitV, .max_version = 3, .types = kAnyType, .lower = LowerSplitV},
      {.op = builtin::kUnpack, .max_version = 6, .types = kAnyType, .lower = LowerUnpack},
      {.op = builtin::kDynamicUpdateSlice,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerDynamicUpdateSlice},
  };
}

}  // namespace litegpu
