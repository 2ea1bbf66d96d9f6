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

struct ResponseNormOptions {
  int32_t radius = 0;
  float bias = 0;
  float alpha = 0;
  float beta = 0;
  LITEGPU_FIELDS(radius, bias, alpha, beta)
};

struct FlexResponseNormOptions {
  int32_t depth_radius = 5;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5;
  LITEGPU_FIELDS(depth_radius, bias, alpha, beta)
};

// Halves round away from zero.
Tensor RoundedQuotient(const Tensor& sum, const Tensor& count) {
  return Select(Less(0, sum), sum + count / 2, sum - count / 2) / count;
}

// The host pools stored values: both tensors have the same quantisation.
absl::Status LowerAveragePool(NodeContext& node, const PoolOptions& options) {
  const WindowOptions window = WindowOf(options);
  if (!node.Info(0).quantized())
    return node.SetActivated(AveragePool(node.In(0), window), options.activation);
  return node.Set(
      FixedPointNode(node).Saturate(RoundedQuotient(PoolWindows(node.Raw(0), Combine::kSum, window),
                                                    TapsInside(node.Raw(0), window)),
                                    options.activation));
}

absl::Status LowerMaxPool(NodeContext& node, const PoolOptions& options) {
  const Tensor pooled = PoolWindows(node.Raw(0), Combine::kMax, WindowOf(options));
  if (!node.Info(0).quantized()) return node.SetActivated(pooled, options.activation);
  return node.Set(FixedPointNode(node).Saturate(pooled, options.activation));
}

absl::Status LowerL2Pool(NodeContext& node, const PoolOptions& options) {
  return node.SetActivated(Apply(Opcode::kSqrt, AveragePool(Square(node.In(0)), WindowOf(options))),
                           options.activation);
}

absl::Status LowerResizeNearest(NodeContext& node, const Resize2dOptions& options) {
  const Tensor image = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  return node.Set(Resize(image, size, ResizeOf(options, Interpolation::kNearest)));
}

// The host's sums have 20 bits after the point, so those of 16-bit pixels are made in two parts.
Tensor ResizeSigned(const Tensor& image, const Dims& size, const ResizeOptions& options) {
  if (BitsOf(image.type) <= 8)
    return Narrow(RoundingShift(ResizeFixedPoint(image, size, options), 20), image.type);
  const auto sums = [&](Opcode part, double argument) {
    return ResizeFixedPoint(image.builder->Widen([&] { return Apply(part, image, argument); }),
                            size, options);
  };
  const Tensor low = sums(Opcode::kAnd, 255);
  const Tensor high = sums(Opcode::kShiftRight, 8) + Apply(Opcode::kShiftRight, low, 8);
  // One more bit tells whether anything lies below `high`, which decides a tie.
  return Narrow(RoundingShift(high * 2 + Less(0, And(low, 255)), 13), image.type);
}

absl::Status LowerResizeBilinear(NodeContext& node, const Resize2dOptions& options) {
  const ResizeOptions resize = ResizeOf(options, Interpolation::kLinear);
  if (options.align_corners && options.half_pixel_centers)
    return Invalid("align_corners and half_pixel_centers exclude each other");
  const Tensor image = node.Raw(0);
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  if (IsFloat(image.type)) return node.Set(Resize(image, size, resize));
  // TensorFlow makes floats of integers.
  if (IsFloat(node.OutputType()))
    return node.Set(Resize(Cast(image, DataType::kFloat32), size, resize));
  RETURN_IF_ERROR(RequireRank(image, 4));
  if (image.type == DataType::kUint8) return node.Set(ResizeBytes(image, size, resize));
  if (BitsOf(image.type) > 16) return Unsupported("integers of up to 16 bits are supported");
  return node.Set(ResizeSigned(image, size, resize));
}

// TensorFlow's definition, which LiteRT's default kernel follows. Its reference
// kernel leaves out the last channel of each window.
absl::Status LowerLocalResponseNormalization(NodeContext& node,
                                             const ResponseNormOptions& options) {
  const Tensor x = node.In(0);
  if (x.count() == 0 || x.rank() == 0) return node.Set(x);
  const int64_t channels = x.shape.back();
  const WindowOptions window = {
      .filter = {1, 1, 2 * std::min<int64_t>(options.radius, channels) + 1},
      .padding = Padding::kSame};
  const Tensor sums = Reshape(
      PoolWindows(Reshape(Square(x), {x.count() / channels, channels, 1}), Combine::kSum, window),
      x.shape);
  return node.Set(x * Apply(Opcode::kPow, options.bias + options.alpha * sums, -options.beta));
}

absl::Status LowerFlexResponseNorm(NodeContext& node, const FlexResponseNormOptions& options) {
  return LowerLocalResponseNormalization(
      node, {options.depth_radius, options.bias, options.alpha, options.beta});
}

}  // namespace

OpList ImageOps() {
  return {
      {.op = builtin::kAveragePool2d, .max_version = 3, .types = kReals, .lower = LowerAveragePool},
      {.op = builtin::kMaxPool2d, .max_version = 3, .types = kReals, .lower = LowerMaxPool},
      {.op = builtin::kL2Pool2d, .types = kFloats, .lower = LowerL2Pool},
      {.op = builtin::kResizeBilinear,
       .max_version = 4,
       .types = kReals | TypeSet{DataType::kInt8, DataType::kUint8},
       .lower = LowerResizeBilinear,
       .flex = {"FlexResizeBilinear"}},
      {.op = builtin::kResizeNearestNeighbor,
       .max_version = 4,
       .types = kNumbers,
       .lower = LowerResizeNearest,
       .flex = {"FlexResizeNearestNeighbor"}},
      {.op = builtin::kLocalResponseNormalization,
       .types = kFloats,
       .lower = LowerLocalResponseNormalization},
      {.op = Custom("FlexLRN"), .types = kFloats, .lower = LowerFlexResponseNorm},
  };
}

}  // namespace litegpu
