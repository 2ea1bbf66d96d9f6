// The custom ops of MediaPipe and LiteRT whose options are raw int32 fields.

#include "common/builder/ops/indexing.h"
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

// As in TensorFlow, a position is an index into the whole output image.
absl::Status LowerFlatUnpool(NodeContext& node, const PoolOptions& options) {
  const Tensor values = node.Real(0);
  const Tensor positions = node.Indices(1);
  if (values.shape != positions.shape)
    return Invalid("the values and the positions differ in shape");
  ASSIGN_OR_RETURN(ImageShape image, ImageShape::From(values.shape));
  ASSIGN_OR_RETURN(image.size, TransposedOutputSize(image.size, WindowOf(options)));
  const Shape shape = image.ToShape(values.rank());
  RETURN_IF_ERROR(CheckShape(shape));
  const int64_t each = ElementCount(Subshape(shape, 1, Rank(shape)));
  GraphBuilder& builder = node.builder();
  builder.RequireRange(positions, 0, {each - 1}, "a position lies outside the output");
  const Tensor starts =
      Positions(builder, image.batch, 0, values.rank()) * static_cast<double>(each);
  return node.Set(Reshape(ScatterRows(Full(builder, DataType::kFloat32, {ElementCount(shape)}, {}),
                                      starts + positions, values, Combine::kLast),
                          shape));
}

}  // namespace

OpList MediaPipeOps() {
  return {
      {.op = Custom("Convolution2DTransposeBias"),
       .types = kFloats,
       .lower = LowerTransposedConvolution,
       .stubbed = true,
       .xnnpack_runs = true},
      // XNNPACK is not trusted with these two: it may take only one, and numbers positions its own
      // way.
      {.op = Custom("MaxPoolingWithArgmax2D"),
       .types = kFloats,
       .lower = LowerPoolWithPositions,
       .stubbed = true},
      {.op = Custom("MaxUnpooling2D"), .types = kFloats, .lower = LowerUnpool, .stubbed = true},
      {.op = Custom("LiteRtMaxUnpooling2D"), .types = kFloats, .lower = LowerFlatUnpool},
  };
}

}  // namespace litegpu
