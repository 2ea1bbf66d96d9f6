// Pooling, resizing and local normalisation.

#include <algorithm>

#include "common/builder/ops/pooling.h"
#include "common/builder/ops/resize.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// Halves round away from zero.
Tensor RoundedQuotient(const Tensor& sum, const Tensor& count) {
  return Select(Less(0, sum), sum + count / 2, sum - count / 2) / count;
}

// The host pools stored values: both tensors have the same quantisation.
absl::Status LowerAveragePool(NodeContext& node) {
  const WindowOptions window = WindowOf(node);
  if (!node.Info(0).quantized()) return node.Set(Activate(node, AveragePool(node.In(0), window)));
  return node.Set(FixedPointNode(node).Saturate(RoundedQuotient(
      PoolWindows(node.Raw(0), Combine::kSum, window), TapsInside(node.Raw(0), window))));
}

absl::Status LowerMaxPool(NodeContext& node) {
  const Tensor pooled = PoolWindows(node.Raw(0), Combine::kMax, WindowOf(node));
  return node.Set(node.Info(0).quantized() ? FixedPointNode(node).Saturate(pooled)
                                           : Activate(node, pooled));
}

absl::Status LowerL2Pool(NodeContext& node) {
  return node.Set(
      Activate(node, Apply(Opcode::kSqrt, AveragePool(Square(node.In(0)), WindowOf(node)))));
}

ResizeOptions ResizeOf(const NodeContext& node, Interpolation interpolation) {
  return {interpolation, node.Flag("align_corners"), node.Flag("half_pixel_centers")};
}

absl::Status LowerResizeNearest(NodeContext& node) {
  const Tensor image = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  return node.Set(Resize(image, size, ResizeOf(node, Interpolation::kNearest)));
}

absl::Status LowerResizeBilinear(NodeContext& node) {
  const ResizeOptions options = ResizeOf(node, Interpolation::kLinear);
  if (options.align_corners && options.half_pixel_centers)
    return Invalid("align_corners and half_pixel_centers exclude each other");
  const Tensor image = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  if (IsFloat(image.type)) return node.Set(Resize(image, size, options));
  if (image.type == DataType::kInt8 && size.size() == 2)
    return node.Set(Narrow(RoundingShift(ResizeFixedPoint(image, size, options), 20), image.type));
  const Tensor resized =
      Resize(node.builder().Widen([&] { return Cast(image, DataType::kFloat32); }), size, options);
  return node.Set(Narrow(Apply(Opcode::kRoundAway, resized), image.type));
}

// TensorFlow's definition, which LiteRT's default kernel follows. Its reference
// kernel leaves out the last channel of each window.
absl::Status LowerLocalResponseNormalization(NodeContext& node) {
  const Tensor x = node.In(0);
  if (x.count() == 0 || x.rank() == 0) return node.Set(x);
  const int64_t channels = x.shape.back();
  const WindowOptions window = {.filter = {1, 1, 2 * std::min(node.Int("radius"), channels) + 1},
                                .padding = Padding::kSame};
  const Tensor sums = Reshape(
      PoolWindows(Reshape(Square(x), {x.count() / channels, channels, 1}), Combine::kSum, window),
      x.shape);
  return node.Set(x * Apply(Opcode::kPow, node.Float("bias") + node.Float("alpha") * sums,
                            -node.Float("beta")));
}

}  // namespace

OpList ImageOps() {
  constexpr const char* kPool =
      "padding:padding stride_w stride_h filter_w filter_h activation:activation";
  constexpr const char* kResize = "align_corners:bool half_pixel_centers:bool";
  return {
      {"AVERAGE_POOL_2D", 1, 3, 1, kReals, LowerAveragePool, kPool},
      {"MAX_POOL_2D", 17, 3, 1, kReals, LowerMaxPool, kPool},
      {"L2_POOL_2D", 12, 1, 1, kFloats, LowerL2Pool, kPool},
      {"RESIZE_BILINEAR", 23, 4, 2, kReals | TypeSet{DataType::kInt8, DataType::kUint8},
       LowerResizeBilinear, kResize},
      {"RESIZE_NEAREST_NEIGHBOR", 97, 4, 2, kNumbers, LowerResizeNearest, kResize},
      {"LOCAL_RESPONSE_NORMALIZATION", 13, 1, 1, kFloats, LowerLocalResponseNormalization,
       "radius bias:f32 alpha:f32 beta:f32"},
  };
}

}  // namespace litegpu
