#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "common/quantization/norms.h"
#include "common/quantization/wide.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/propagation.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct PositionOptions {
  TypeOption output_type;
  LITEGPU_FIELDS(output_type)
};

struct CumsumOptions {
  bool exclusive = false;
  bool reverse = false;
  LITEGPU_FIELDS(exclusive, reverse)
};

struct SoftmaxOptions {
  float beta = 1;
  LITEGPU_FIELDS(beta)
};

absl::Status SetReduced(const NodeContext& node, const ReducerOptions& options,
                        const Tensor& reduced, const Dims& axes) {
  ASSIGN_OR_RETURN(const Shape shape, ReduceShape(node.ShapeOf(0), axes, options.keep_dims));
  return node.Set(Reshape(reduced, shape));
}

// For minima and maxima, which the host takes of stored values.
template <Combine kCombine>
absl::Status LowerExtreme(NodeContext& node, const ReducerOptions& options) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  Tensor reduced = ReduceAxes(x, kCombine, axes);
  if (x.type != DataType::kFloat32) return SetReduced(node, options, reduced, axes);
  // The host skips NaNs. It starts from the first element if it reduces all axes, and otherwise
  // from the extreme finite value.
  std::set<int64_t> distinct;
  for (const int64_t axis : axes) distinct.insert(axis < 0 ? axis + x.rank() : axis);
  const Tensor start =
      std::ssize(distinct) == x.rank() && x.count() > 0
          ? Take(Reshape(x, {x.count()}), 0, 0)
          : node.builder().Scalar(x.type, NumberOf(kCombine == Combine::kMax ? -FLT_MAX : FLT_MAX));
  reduced = kCombine == Combine::kMax ? Max(start, reduced) : Min(start, reduced);
  return SetReduced(node, options, reduced, axes);
}

// In TensorFlow a NaN wins, and the extreme of nothing is infinite.
template <Combine kCombine>
absl::Status LowerExtremeOrNan(NodeContext& node, const ReducerOptions& options) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  Tensor reduced = ReduceAxes(x, kCombine, axes);
  if (IsFloat(x.type) && x.count() > 0)
    reduced = Select(ReduceAxes(Equal(x, x), Combine::kMin, axes), reduced, NAN);
  return SetReduced(node, options, reduced, axes);
}

// The host rounds after each factor, so they are taken one at a time, in its order.
absl::StatusOr<Tensor> FixedPointProduct(const NodeContext& node, const Dims& axes) {
  constexpr int64_t kMostFactors = 1 << 10;
  RETURN_IF_ERROR(node.RequireInt64("a quantised product"));
  const FixedPointNode fixed(node);
  const Tensor x = fixed.Centered(0);
  ASSIGN_OR_RETURN(const Shape kept, ReduceShape(x.shape, axes, /*keep_dims=*/true));
  const int64_t length = x.count() / ElementCount(kept);
  if (length > kMostFactors)
    return Unsupported("it has ", length, " factors; up to ", kMostFactors, " are supported");
  Dims order = Iota(x.rank());
  std::ranges::stable_partition(order, [&](int64_t axis) { return kept[axis] != x.shape[axis]; });
  const Tensor factors = Reshape(Transpose(x, order), {length, ElementCount(kept)});
  const std::vector<Multiplier> step = {Multiplier::Of(
      fixed.Scale(0) / std::pow(fixed.OutputScale(), 1 / static_cast<double>(length)))};
  const auto factor = [&](int64_t i) { return Narrow(Take(factors, 0, i), DataType::kInt64); };
  Tensor product = factor(0);
  for (int64_t i = 1; i < length; ++i)
    product = Clamp(RescaleShort(product * factor(i), step), INT32_MIN, INT32_MAX);
  return fixed.Saturate(RescaleShort(product, step) + fixed.OutputZeroPoint());
}

absl::Status LowerProduct(NodeContext& node, const ReducerOptions& options) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  if (FixedPointNode::Applies(node) && x.count() > 0) {
    ASSIGN_OR_RETURN(const Tensor product, FixedPointProduct(node, axes));
    return SetReduced(node, options, product, axes);
  }
  return SetReduced(node, options, ReduceAxes(x, Combine::kProduct, axes), axes);
}

// The division of a mean is folded into the multiplier.
Tensor FixedPointSum(const NodeContext& node, const Dims& axes, bool mean) {
  const FixedPointNode fixed(node);
  const Tensor x = fixed.Centered(0);
  const Tensor sum = ReduceAxes(x, Combine::kSum, axes);
  Multiplier multiplier = Multiplier::Of(fixed.Factor());
  if (mean && x.count() > 0 && sum.count() > 0) {
    const int64_t length = x.count() / sum.count();
    const int shift = std::min(static_cast<int>(std::bit_width(static_cast<uint64_t>(length))) - 1,
                               31 + multiplier.exponent);
    multiplier = {(multiplier.mantissa << std::max(shift, 0)) / length,
                  multiplier.exponent - shift};
  }
  return fixed.Saturate(Rescale(sum, {multiplier}) + fixed.OutputZeroPoint());
}

absl::Status LowerSum(NodeContext& node, const ReducerOptions& options) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  return SetReduced(node, options,
                    FixedPointNode::Applies(node) ? FixedPointSum(node, axes, false)
                                                  : ReduceAxes(x, Combine::kSum, axes),
                    axes);
}

absl::Status LowerMean(NodeContext& node, const ReducerOptions& options) {
  Tensor x = node.In(0);
  if (x.type == DataType::kInt32) {
    RETURN_IF_ERROR(node.RequireInt64("a mean of int32"));
    x = Cast(x, DataType::kInt64);
  }
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  return SetReduced(node, options,
                    FixedPointNode::Applies(node) ? FixedPointSum(node, axes, true) : Mean(x, axes),
                    axes);
}

template <Combine kCombine>
absl::Status LowerPosition(NodeContext& node, const PositionOptions& /*options*/) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t axis, node.OneInt(1));
  return SetReduced(node, {.keep_dims = false}, ReduceAxes(x, kCombine, {axis}), {axis});
}

absl::Status LowerCumsum(NodeContext& node, const CumsumOptions& options) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(1));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank()));
  const auto directed = [&](const Tensor& tensor) {
    return options.reverse ? Reverse(tensor, axis) : tensor;
  };
  return node.Set(directed(RunningSum(directed(x), axis, options.exclusive)));
}

absl::Status LowerTopK(NodeContext& node) {
  const Tensor x = node.Raw(0);
  node.OutputType(1);
  ASSIGN_OR_RETURN(const int64_t k, node.OneInt(1));
  const Tensor positions = TopPositions(x, k);
  RETURN_IF_ERROR(node.Set(positions, 1));
  return node.Set(GatherAxis(x, x.rank() - 1, positions, x.rank() - 1));
}

absl::Status LowerSoftmax(NodeContext& node, const SoftmaxOptions& options) {
  if (!FixedPointNode::Applies(node) || node.Raw(0).rank() == 0 || !(options.beta > 0))
    return node.Set(NormalizeRows(node.In(0), Norm::kSoftmax, options.beta));
  const FixedPointNode fixed(node);
  const double factor = static_cast<double>(options.beta) * fixed.Scale(0);
  const DataType type = node.OutputType();
  if (fixed.IsShort()) return node.Set(Saturate(ShortSoftmax(node.Raw(0), factor), type));
  return node.Set(
      Saturate(ByteSoftmax(node.Raw(0), factor, BitsOf(type)) + Lowest(type).real, type));
}

// Whether the host has an integer kernel for this norm, whose output has a fixed scale.
bool IsByteNorm(const NodeContext& node, float output_scale) {
  return FixedPointNode::Applies(node) && !FixedPointNode(node).IsShort() &&
         node.Raw(0).rank() > 0 && FixedPointNode(node).OutputScale() == output_scale;
}

absl::Status LowerLogSoftmax(NodeContext& node) {
  if (!IsByteNorm(node, 1.0F / 16))
    return node.Set(NormalizeRows(node.In(0), Norm::kLogSoftmax, 1));
  const FixedPointNode fixed(node);
  return fixed.Finish(ByteLogSoftmax(node.Raw(0), fixed.Scale(0)));
}

absl::Status LowerL2Normalization(NodeContext& node, const ActivationOptions& options) {
  if (options.activation != Activation::kNone)
    return Unsupported("a fused activation is not supported");
  constexpr float kLeastNorm = 1e-6F;
  if (!IsByteNorm(node, 1.0F / 128))
    return node.Set(NormalizeRows(node.In(0), Norm::kL2, kLeastNorm));
  const FixedPointNode fixed(node);
  return fixed.Finish(ByteL2Norm(fixed.Centered(0), node.Info(0).type));
}

// Where sizes depend on data.

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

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

OpList ReductionOps() {
  return {
      {.op = builtin::kSum,
       .max_version = 2,
       .types = kReals | kWideIntegers,
       .lower = LowerSum,
       .propagate = PropagateReduction<Combine::kSum>,
       .flex = {"FlexSum"}},
      {.op = builtin::kMean,
       .max_version = 3,
       .types = kReals | kWideIntegers,
       .lower = LowerMean,
       .propagate = PropagateMean,
       .flex = {"FlexMean"}},
      {.op = builtin::kReduceProd,
       .max_version = 2,
       .types = kReals | kWideIntegers,
       .lower = LowerProduct,
       .propagate = PropagateReduction<Combine::kProduct>,
       .flex = {"FlexProd"}},
      {.op = builtin::kReduceMax,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerExtreme<Combine::kMax>,
       .propagate = PropagateReduction<Combine::kMax>},
      {.op = builtin::kReduceMin,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerExtreme<Combine::kMin>,
       .propagate = PropagateReduction<Combine::kMin>},
      {.op = builtin::kReduceAny,
       .types = kBools,
       .lower = LowerExtreme<Combine::kMax>,
       .propagate = PropagateReduction<Combine::kMax>,
       .flex = {"FlexAny"}},
      {.op = builtin::kReduceAll,
       .types = kBools,
       .lower = LowerExtreme<Combine::kMin>,
       .propagate = PropagateReduction<Combine::kMin>,
       .flex = {"FlexAll"}},
      {.op = builtin::kArgMax,
       .max_version = 3,
       .types = kNumbers | kBools,
       .lower = LowerPosition<Combine::kArgMax>,
       .propagate = PropagatePosition<Combine::kArgMax>,
       .flex = {"FlexArgMax"}},
      {.op = builtin::kArgMin,
       .max_version = 3,
       .types = kNumbers | kBools,
       .lower = LowerPosition<Combine::kArgMin>,
       .propagate = PropagatePosition<Combine::kArgMin>,
       .flex = {"FlexArgMin"}},
      {.op = builtin::kCumsum,
       .types = kFloats | kWideIntegers,
       .lower = LowerCumsum,
       .propagate = PropagateCumsum,
       .flex = {"FlexCumsum"}},
      {.op = builtin::kTopkV2,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerTopK,
       .propagate = PropagateTopK,
       .flex = {"FlexTopKV2"}},
      {.op = builtin::kSoftmax,
       .max_version = 4,
       .types = kReals,
       .lower = LowerSoftmax,
       .propagate = PropagateRows,
       .flex = {"FlexSoftmax"}},
      {.op = builtin::kLogSoftmax,
       .max_version = 2,
       .types = kReals,
       .lower = LowerLogSoftmax,
       .propagate = PropagateRows,
       .flex = {"FlexLogSoftmax"}},
      {.op = builtin::kL2Normalization,
       .max_version = 2,
       .types = kReals,
       .lower = LowerL2Normalization,
       .propagate = PropagateRows},
      {.op = Custom("FlexMax"),
       .types = kFloats | kIntegers,
       .lower = LowerExtremeOrNan<Combine::kMax>},
      {.op = Custom("FlexMin"),
       .types = kFloats | kIntegers,
       .lower = LowerExtremeOrNan<Combine::kMin>},
  };
}

}  // namespace litegpu
