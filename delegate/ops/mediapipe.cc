// MediaPipe's custom ops, whose options are raw int32 fields.

#include "common/builder/ops/linear.h"
#include "common/builder/ops/pooling.h"
#include "delegate/lowering/activation.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

absl::Status LowerTransposedConvolution(NodeContext& node, const TransposedConvOptions& options) {
  const Tensor weights = Transpose(node.Real(1), {1, 2, 3, 0});
  RETURN_IF_ERROR(node.builder().status());
  ASSIGN_OR_RETURN(const ImageShape image, ImageShape::From(node.ShapeOf(0)));
  WindowOptions window = WindowOf(options);
  window.filter = ToSpatial(Subshape(weights.shape, 0, 2));
  ASSIGN_OR_RETURN(const Spatial size, TransposedOutputSize(image.size, window));
  return node.Set(
      Activate(options.activation, ConvolveTransposed(node.Real(0), weights, window, size) +
                                       Reshape(node.Real(2), {weights.shape.back()})));
}

// Models declare the positions as float32 or as int32.
absl::Status LowerPoolWithPositions(NodeContext& node, const PoolOptions& options) {
  RETURN_IF_ERROR(node.Set(
      Activate(options.activation, PoolWindows(node.Real(0), Combine::kMax, WindowOf(options)))));
  return node.Set(
      Cast(PoolWindows(node.Real(0), Combine::kArgMax, WindowOf(options)), node.OutputType(1)), 1);
}

absl::Status LowerUnpool(NodeContext& node, const PoolOptions& options) {
  if (node.ShapeOf(0) != node.ShapeOf(1))
    return Invalid("the values and the positions differ in shape");
  return node.Set(Unpool(node.Real(0), Cast(node.Raw(1), DataType::kInt32), WindowOf(options)));
}

}  // namespace

OpList MediaPipeOps() {
  return {
      {.op = Custom("Convolution2DTransposeBias"),
       .least_inputs = 3,
       .types = kFloats,
       .lower = LowerTransposedConvolution},
      {.op = Custom("MaxPoolingWithArgmax2D"), .types = kFloats, .lower = LowerPoolWithPositions},
      {.op = Custom("MaxUnpooling2D"), .least_inputs = 2, .types = kFloats, .lower = LowerUnpool},
  };
}

}  // namespace litegpu
