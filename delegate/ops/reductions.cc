#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/fixed_point_softmax.h"

namespace litegpu {

namespace {

absl::Status SetReduced(const NodeContext& node, const Tensor& reduced, const Dims& axes) {
  ASSIGN_OR_RETURN(const Shape shape, ReduceShape(node.ShapeOf(0), axes, node.Flag("keep_dims")));
  return node.Set(Reshape(reduced, shape));
}

// For minima and maxima, which the host takes of stored values.
template <Combine kCombine>
absl::Status LowerExtreme(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  Tensor reduced = ReduceAxes(x, kCombine, axes);
  // The host starts from the extreme finite value.
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (x.count() == 0 && IsFloat(x.type)) reduced = Clamp(reduced, -kLargest, kLargest);
  return SetReduced(node, reduced, axes);
}

absl::Status LowerProduct(NodeContext& node) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  return SetReduced(node, ReduceAxes(x, Combine::kProduct, axes), axes);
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

absl::Status LowerSum(NodeContext& node) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  return SetReduced(node,
                    FixedPointNode::Applies(node) ? FixedPointSum(node, axes, false)
                                                  : ReduceAxes(x, Combine::kSum, axes),
                    axes);
}

absl::Status LowerMean(NodeContext& node) {
  Tensor x = node.In(0);
  if (x.type == DataType::kInt32) {
    if (!node.lowering().capabilities().int64)
      return Unsupported("a mean of int32 is summed in int64, which the device lacks");
    x = Cast(x, DataType::kInt64);
  }
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
  return SetReduced(
      node, FixedPointNode::Applies(node) ? FixedPointSum(node, axes, true) : Mean(x, axes), axes);
}

template <Combine kCombine>
absl::Status LowerPosition(NodeContext& node) {
  const Tensor x = node.Raw(0);
  ASSIGN_OR_RETURN(const int64_t axis, node.OneInt(1));
  return SetReduced(node, ReduceAxes(x, kCombine, {axis}), {axis});
}

absl::Status LowerCumsum(NodeContext& node) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(1));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, x.rank()));
  const auto directed = [&](const Tensor& tensor) {
    return node.Flag("reverse") ? Reverse(tensor, axis) : tensor;
  };
  return node.Set(directed(RunningSum(directed(x), axis, node.Flag("exclusive"))));
}

absl::Status LowerTopK(NodeContext& node) {
  const Tensor x = node.Raw(0);
  node.OutputType(1);
  ASSIGN_OR_RETURN(const int64_t k, node.OneInt(1));
  const Tensor positions = TopPositions(x, k);
  RETURN_IF_ERROR(node.Set(positions, 1));
  return node.Set(GatherAxis(x, x.rank() - 1, positions, x.rank() - 1));
}

absl::Status LowerSoftmax(NodeContext& node) {
  const auto beta = static_cast<float>(node.Float("beta", 1));
  if (!FixedPointNode::Applies(node) || node.Raw(0).count() == 0)
    return node.Set(NormalizeRows(node.In(0), Norm::kSoftmax, beta));
  // Beyond this, the host's sum of 12 whole bits could overflow.
  constexpr int64_t kLongestRow = 4095;
  const FixedPointNode fixed(node);
  const Tensor x = node.Raw(0);
  const double factor = static_cast<double>(beta) * fixed.Scale(0);
  if (x.rank() == 0 || x.shape.back() > kLongestRow || factor <= 0x1p-26)
    return node.Set(NormalizeRows(node.In(0), Norm::kSoftmax, beta));
  return node.Set(fixed.Saturate(FixedPointSoftmax(x, factor) + Lowest(node.OutputType()).real));
}

absl::Status LowerL2Normalization(NodeContext& node) {
  if (node.Text("activation", "NONE") != "NONE")
    return Unsupported("a fused activation is not supported");
  constexpr float kLeastNorm = 1e-6F;
  return node.Set(NormalizeRows(node.In(0), Norm::kL2, kLeastNorm));
}

}  // namespace

OpList ReductionOps() {
  constexpr const char* kKeep = "keep_dims:bool";
  return {
      {"SUM", 74, 2, 2, kReals | kWideIntegers, LowerSum, kKeep},
      {"MEAN", 40, 3, 2, kReals | kWideIntegers, LowerMean, kKeep},
      {"REDUCE_PROD", 81, 2, 2, kReals | kWideIntegers, LowerProduct, kKeep},
      {"REDUCE_MAX", 82, 3, 2, kNumbers, LowerExtreme<Combine::kMax>, kKeep},
      {"REDUCE_MIN", 89, 3, 2, kNumbers, LowerExtreme<Combine::kMin>, kKeep},
      {"REDUCE_ANY", 91, 1, 2, kBools, LowerExtreme<Combine::kMax>, kKeep},
      {"REDUCE_ALL", 140, 1, 2, kBools, LowerExtreme<Combine::kMin>, kKeep},
      {"ARG_MAX", 56, 3, 2, kNumbers | kBools, LowerPosition<Combine::kArgMax>},
      {"ARG_MIN", 79, 3, 2, kNumbers | kBools, LowerPosition<Combine::kArgMin>},
      {"CUMSUM", 128, 1, 2, kFloats | kWideIntegers, LowerCumsum, "exclusive:bool reverse:bool"},
      {"TOPK_V2", 48, 3, 2, kNumbers, LowerTopK},
      {"SOFTMAX", 25, 4, 1, kReals, LowerSoftmax, "beta:f32"},
      {"LOG_SOFTMAX", 50, 2, 1, kReals,
       [](NodeContext& node) { return node.Set(NormalizeRows(node.In(0), Norm::kLogSoftmax, 1)); }},
      {"L2_NORMALIZATION", 11, 2, 1, kReals, LowerL2Normalization, "activation:activation"},
  };
}

}  // namespace litegpu
