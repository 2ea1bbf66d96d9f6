#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "common/builder/ops/indexing.h"
#include "common/builder/ops/reduction.h"
#include "common/quantization/softmax.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct ReducerOptions {
  bool keep_dims = false;
  LITEGPU_FIELDS(keep_dims)
};

struct PositionOptions {
  int32_t output_type = 0;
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
  // The host starts from the extreme finite value.
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (x.count() == 0 && IsFloat(x.type)) reduced = Clamp(reduced, -kLargest, kLargest);
  return SetReduced(node, options, reduced, axes);
}

absl::Status LowerProduct(NodeContext& node, const ReducerOptions& options) {
  const Tensor x = node.In(0);
  ASSIGN_OR_RETURN(const Dims axes, node.Ints(1));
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
    if (!node.lowering().capabilities().int64)
      return Unsupported("a mean of int32 is summed in int64, which the device lacks");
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
  const auto beta = options.beta;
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

absl::Status LowerL2Normalization(NodeContext& node, const ActivationOptions& options) {
  if (options.activation != Activation::kNone)
    return Unsupported("a fused activation is not supported");
  constexpr float kLeastNorm = 1e-6F;
  return node.Set(NormalizeRows(node.In(0), Norm::kL2, kLeastNorm));
}

}  // namespace

OpList ReductionOps() {
  return {
      {.op = builtin::kSum,
       .max_version = 2,
       .least_inputs = 2,
       .types = kReals | kWideIntegers,
       .lower = LowerSum},
      {.op = builtin::kMean,
       .max_version = 3,
       .least_inputs = 2,
       .types = kReals | kWideIntegers,
       .lower = LowerMean},
      {.op = builtin::kReduceProd,
       .max_version = 2,
       .least_inputs = 2,
       .types = kReals | kWideIntegers,
       .lower = LowerProduct},
      {.op = builtin::kReduceMax,
       .max_version = 3,
       .least_inputs = 2,
       .types = kNumbers,
       .lower = LowerExtreme<Combine::kMax>},
      {.op = builtin::kReduceMin,
       .max_version = 3,
       .least_inputs = 2,
       .types = kNumbers,
       .lower = LowerExtreme<Combine::kMin>},
      {.op = builtin::kReduceAny,
       .least_inputs = 2,
       .types = kBools,
       .lower = LowerExtreme<Combine::kMax>},
      {.op = builtin::kReduceAll,
       .least_inputs = 2,
       .types = kBools,
       .lower = LowerExtreme<Combine::kMin>},
      {.op = builtin::kArgMax,
       .max_version = 3,
       .least_inputs = 2,
       .types = kNumbers | kBools,
       .lower = LowerPosition<Combine::kArgMax>},
      {.op = builtin::kArgMin,
       .max_version = 3,
       .least_inputs = 2,
       .types = kNumbers | kBools,
       .lower = LowerPosition<Combine::kArgMin>},
      {.op = builtin::kCumsum,
       .least_inputs = 2,
       .types = kFloats | kWideIntegers,
       .lower = LowerCumsum},
      {.op = builtin::kTopkV2,
       .max_version = 3,
       .least_inputs = 2,
       .types = kNumbers,
       .lower = LowerTopK},
      {.op = builtin::kSoftmax, .max_version = 4, .types = kReals, .lower = LowerSoftmax},
      {.op = builtin::kLogSoftmax,
       .max_version = 2,
       .types = kReals,
       .lower =
           [](NodeContext& node) {
             return node.Set(NormalizeRows(node.In(0), Norm::kLogSoftmax, 1));
           }},
      {.op = builtin::kL2Normalization,
       .max_version = 2,
       .types = kReals,
       .lower = LowerL2Normalization},
  };
}

}  // namespace litegpu
