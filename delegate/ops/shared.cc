#include "delegate/ops/shared.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "delegate/ops/families.h"

namespace litegpu {

WindowOptions WindowOf(const PoolOptions& options) {
  return {.filter = {1, options.filter_h, options.filter_w},
          .stride = {1, options.stride_h, options.stride_w},
          .padding = PaddingOf(options.padding)};
}

WindowOptions WindowOf(const TransposedConvOptions& options) {
  return {.stride = {1, options.stride_h, options.stride_w}, .padding = PaddingOf(options.padding)};
}

absl::Status RequireRank(const Tensor& tensor, int rank) {
  if (tensor.rank() == rank) return absl::OkStatus();
  return Invalid("shape ", ToString(tensor.shape), " does not have rank ", rank);
}

bool ReshapesByInput(const NodeContext& node) {
  return node.Has(1) && node.ShapeOf(1).size() == 1 &&
         (node.Info(1).type == DataType::kInt32 || !node.node().Is(builtin::kReshape));
}

Tensor StoredZero(const NodeContext& node, const TensorInfo& tensor) {
  const auto& quantization = tensor.quantization;
  const bool shifted = tensor.quantized() && quantization && !quantization->zero_points.empty();
  return node.builder().Scalar(node.Raw(0).type,
                               NumberOfInteger(shifted ? quantization->zero_points[0] : 0));
}

void RequireNonZero(const Tensor& divisor) {
  if (!IsFloat(divisor.type))
    divisor.builder->RequireRange(Equal(divisor, 0), 0, {0}, "Division by 0");
}

bool HasZeroPoints(const TensorInfo& tensor) {
  if (!tensor.quantization) return false;
  return tensor.quantization->block_zero_points >= 0 ||
         std::ranges::any_of(tensor.quantization->zero_points,
                             [](int64_t point) { return point != 0; });
}

Tensor GeluOf(const Tensor& x, bool approximate) {
  if (!approximate) return x * (0.5 + 0.5 * Apply(Opcode::kErf, x * (1 / std::numbers::sqrt2)));
  // (1 + tanh(y)) / 2 is the logistic function of 2y, which is quicker.
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  return x * Apply(Opcode::kLogistic, x * (factor + factor * 0.044715 * Square(x)));
}

// Near 0 it is the series of 2 atanh(x / (2 + x)).
Tensor LogOfOnePlus(const Tensor& x) {
  const Tensor ratio = x / (2 + x);
  const Tensor square = Square(ratio);
  const Tensor series = ratio * (2 + square * (2.0 / 3 + square * (2.0 / 5 + square * (2.0 / 7))));
  return Select(Less(Apply(Opcode::kAbs, x), 0.25), series, Apply(Opcode::kLog, 1 + x));
}

Tensor Softplus(const Tensor& x) {
  return Max(x, 0) + LogOfOnePlus(Apply(Opcode::kExp, -Apply(Opcode::kAbs, x)));
}

Tensor ComplexParts(const Tensor& complex) {
  return Reinterpret(complex, DataType::kFloat32, Join(complex.shape, {2}));
}

Tensor FromComplexParts(const Tensor& parts) {
  return Reinterpret(Cast(parts, DataType::kFloat32), DataType::kComplex64,
                     Subshape(parts.shape, 0, parts.rank() - 1));
}

Tensor FitAxis(const Tensor& x, int axis, int64_t length) {
  return length <= x.shape[axis] ? SliceAxis(x, axis, 0, length)
                                 : PadAxis(x, axis, {.after = length - x.shape[axis]});
}

bool SameQuantization(const TensorInfo& a, const TensorInfo& b) {
  return !a.quantization || !b.quantization ||
         (a.quantization->scales == b.quantization->scales &&
          a.quantization->zero_points == b.quantization->zero_points);
}

}  // namespace litegpu
