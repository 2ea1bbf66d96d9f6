// MediaPipe's custom ops, whose options are raw int32 fields.

#include "common/builder/ops/linear.h"
#include "common/builder/ops/pooling.h"
#include "delegate/lowering/activation.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

absl::Status LowerTransposedConvolution(NodeContext& node) {
  const Tensor weights = Transpose(node.Real(1), {1, 2, 3, 0});
  RETURN_IF_ERROR(node.builder().status());
  ASSIGN_OR_RETURN(const ImageShape image, ImageShape::From(node.ShapeOf(0)));
  WindowOptions window = WindowOf(node);
  window.filter = ToSpatial(Subshape(weights.shape, 0, 2));
  ASSIGN_OR_RETURN(const Spatial size, TransposedOutputSize(image.size, window));
  return node.Set(Activate(node, ConvolveTransposed(node.Real(0), weights, window, size) +
                                     Reshape(node.Real(2), {weights.shape.back()})));
}

// Models declare the positions as float32 or as int32.
absl::Status LowerPoolWithPositions(NodeContext& node) {
  RETURN_IF_ERROR(
      node.Set(Activate(node, PoolWindows(node.Real(0), Combine::kMax, WindowOf(node)))));
  return node.Set(
      Cast(PoolWindows(node.Real(0), Combine::kArgMax, WindowOf(node)), node.OutputType(1)), 1);
}

absl::Status LowerUnpool(NodeContext& node) {
  if (node.ShapeOf(0) != node.ShapeOf(1))
    return Invalid("the values and the positions differ in shape");
  return node.Set(Unpool(node.Real(0), Cast(node.Raw(1), DataType::kInt32), WindowOf(node)));
}

}  // namespace

OpList MediaPipeOps() {
  constexpr const char* kPool =
      "padding:padding stride_w stride_h filter_w filter_h activation:activation";
  return {
      {"Convolution2DTransposeBias", OpSpec::kCustom, 1, 3, kFloats, LowerTransposedConvolution,
       "padding:padding stride_w stride_h activation:activation"},
      {"MaxPoolingWithArgmax2D", OpSpec::kCustom, 1, 1, kFloats, LowerPoolWithPositions, kPool},
      {"MaxUnpooling2D", OpSpec::kCustom, 1, 2, kFloats, LowerUnpool, kPool},
  };
}

}  // namespace litegpu
