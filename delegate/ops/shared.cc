#include "delegate/ops/shared.h"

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
