// How ops that compute propagate bounded shapes: elementwise ops, and those along axes.

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "common/builder/ops/reduction.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

absl::Status PropagateEach(NodeContext& node, const Substitutes& substitutes) {
  Sizes result;
  for (int i = node.input_count() - 1; i >= 0; --i) {
    Sizes sizes = SizesOf(node, i);
    // Its condition may have one element for each row.
    if (i == 0 && sizes.size() == 1 &&
        (node.node().Is(builtin::kSelect) || node.node().Is(Custom("FlexSelect"))))
      sizes.resize(std::max<size_t>(result.size(), 1), 1);
    const std::optional<Sizes> common = BroadcastSizes(result, sizes);
    if (!common) return CannotPropagate();
    result = *common;
  }
  RETURN_IF_ERROR(CheckGrowth(node, result));
  return LowerPadded(node, result, substitutes);
}

absl::Status PropagateRows(NodeContext& node) {
  const Sizes sizes = SizesOf(node, 0);
  return sizes.empty() || !sizes.back().IsConstant() ? CannotPropagate() : LowerPadded(node, sizes);
}

// A reduction of the first input along the axes that the second lists.
struct CountedReduction {
  static absl::StatusOr<CountedReduction> Of(const NodeContext& node, bool keep_dims) {
    const Sizes sizes = SizesOf(node, 0);
    CountedReduction reduction = {.along = Sizes(sizes.size(), 1)};
    ASSIGN_OR_RETURN(reduction.axes, node.Ints(1));
    for (int64_t& axis : reduction.axes) {
      ASSIGN_OR_RETURN(axis, ResolveAxis(axis, static_cast<int>(sizes.size())));
      reduction.along[axis] = sizes[axis];
    }
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      const bool reduced = std::ranges::count(reduction.axes, axis) > 0;
      if (keep_dims || !reduced) reduction.result.push_back(reduced ? 1 : sizes[axis]);
    }
    return reduction;
  }

  // How many elements each result stands for.
  Tensor Length(GraphBuilder& builder) const {
    Tensor length = builder.Scalar(DataType::kInt32, NumberOf(1));
    for (const Size& size : along) length = length * size.On(builder);
    return length;
  }

  Dims axes = {};
  // The input's sizes, with 1 for the axes that stay.
  Sizes along;
  Sizes result = {};
};

// The stored value that changes nothing.
Tensor NeutralPadding(const NodeContext& node, Combine combine, const CountedReduction& reduction) {
  GraphBuilder& builder = node.builder();
  const DataType type = node.Raw(0).type;
  if (combine == Combine::kSum) return StoredZero(node, node.Info(0));
  if (combine == Combine::kProduct) return builder.Scalar(type, NumberOf(1));
  const bool minimum = combine == Combine::kMin || combine == Combine::kArgMin;
  Tensor extreme = builder.Scalar(type, minimum ? Highest(type) : Lowest(type));
  if (type != DataType::kFloat32 || GivesPosition(combine)) return extreme;
  // The host's extreme of nothing is finite.
  return Select(Equal(reduction.Length(builder), 0), minimum ? FLT_MAX : -FLT_MAX, extreme);
}

template <Combine kCombine>
absl::Status PropagateReduction(NodeContext& node, const ReducerOptions& options) {
  ASSIGN_OR_RETURN(const auto reduction, CountedReduction::Of(node, options.keep_dims));
  if (AreConstant(reduction.along)) return LowerPadded(node, reduction.result);
  if (kCombine == Combine::kProduct && node.Info(0).quantized()) return CannotPropagate();
  const Tensor padding = NeutralPadding(node, kCombine, reduction);
  return LowerPadded(node, reduction.result, {{0, Filled(node.Raw(0), reduction.along, padding)}});
}

template <Combine kCombine>
absl::Status PropagatePosition(NodeContext& node) {
  return PropagateReduction<kCombine>(node, {.keep_dims = false});
}

absl::Status PropagateMean(NodeContext& node, const ReducerOptions& options) {
  ASSIGN_OR_RETURN(const auto reduction, CountedReduction::Of(node, options.keep_dims));
  if (AreConstant(reduction.along)) return LowerPadded(node, reduction.result);
  if (!IsFloat(node.Info(0).type)) return CannotPropagate();
  const Tensor sum =
      ReduceAxes(Filled(node.Raw(0), reduction.along), Combine::kSum, reduction.axes);
  const Tensor length = Cast(reduction.Length(node.builder()), DataType::kFloat32);
  const Tensor mean = Select(Equal(length, 0), kNotANumber, sum / length);
  return SetBounded(node, Reshape(mean, Largest(reduction.result)), reduction.result);
}

absl::Status PropagateCumsum(NodeContext& node) {
  const Sizes sizes = SizesOf(node, 0);
  return LowerPadded(node, sizes, {{0, Filled(node.Raw(0), sizes)}});
}

absl::Status PropagateTopK(NodeContext& node) {
  Sizes sizes = SizesOf(node, 0);
  ASSIGN_OR_RETURN(const Size k, OneSizeIn(node, 1));
  if (sizes.empty() || k.least() < 0 || k.most() > sizes.back().most()) return CannotPropagate();
  RETURN_IF_ERROR(RequireAtMost(node, k, sizes.back(), "k is larger than the last axis"));
  const Tensor x = node.Raw(0);
  const Number last = IsFloat(x.type) ? Number{.real = kNotANumber} : Lowest(x.type);
  Substitutes substitutes = WithLargest(node, 1, {k});
  substitutes[0] = Filled(x, sizes, last);
  sizes.back() = k;
  return LowerPadded(node, sizes, substitutes);
}

}  // namespace

absl::Status PropagateElementwise(NodeContext& node) { return PropagateEach(node, {}); }

absl::Status PropagateChecked(NodeContext& node) {
  const int last = node.input_count() - 1;
  const Sizes sizes = SizesOf(node, last);
  if (IsFloat(node.Info(last).type) || AreConstant(sizes)) return PropagateElementwise(node);
  if (node.Info(last).quantized()) return CannotPropagate();
  return PropagateEach(node, {{last, Filled(node.Raw(last), sizes, NumberOf(1))}});
}

Propagators ValuePropagators() {
  return {
      {builtin::kSoftmax, PropagateRows},
      {builtin::kLogSoftmax, PropagateRows},
      {builtin::kL2Normalization, PropagateRows},
      {builtin::kSum, PropagateReduction<Combine::kSum>},
      {builtin::kReduceProd, PropagateReduction<Combine::kProduct>},
      {builtin::kReduceMax, PropagateReduction<Combine::kMax>},
      {builtin::kReduceAny, PropagateReduction<Combine::kMax>},
      {builtin::kReduceMin, PropagateReduction<Combine::kMin>},
      {builtin::kReduceAll, PropagateReduction<Combine::kMin>},
      {builtin::kArgMax, PropagatePosition<Combine::kArgMax>},
      {builtin::kArgMin, PropagatePosition<Combine::kArgMin>},
      {builtin::kMean, PropagateMean},
      {builtin::kCumsum, PropagateCumsum},
      {builtin::kTopkV2, PropagateTopK},
  };
}

}  // namespace litegpu
