// Ops that cut a tensor into parts, or replace one.

#include <algorithm>
#include <numeric>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct SplitOptions {
  int32_t num_splits = 0;
  LITEGPU_FIELDS(num_splits)
};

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

absl::Status PropagateUnpack(NodeContext& node, const UnpackOptions& options) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(options.axis, Rank(node.ShapeOf(0))));
  if (!sizes[axis].IsConstant()) return CannotPropagate();
  sizes.erase(sizes.begin() + axis);
  return LowerPadded(node, sizes);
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
      {.op = builtin::kSplit,
       .max_version = 5,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerSplit,
       .propagate = [](NodeContext& node) { return PropagateOtherAxes(node, 1, 0); },
       .flex = {"FlexSplit"}},
      {.op = builtin::kSplitV,
       .max_version = 3,
       .types = kAnyType,
       .lower = LowerSplitV,
       .propagate = [](NodeContext& node) { return PropagateOtherAxes(node, 0, 2); },
       .flex = {"FlexSplitV"}},
      {.op = builtin::kUnpack,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerUnpack,
       .propagate = PropagateUnpack,
       .flex = {"FlexUnpack"}},
      {.op = builtin::kDynamicUpdateSlice,
       .max_version = 6,
       .types = kAnyType,
       .lower = LowerDynamicUpdateSlice,
       .flex = {"FlexXlaDynamicUpdateSlice"}},
  };
}

}  // namespace litegpu
