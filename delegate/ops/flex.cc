// Select TF ops, which the LiteRT wheel cannot run by itself.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "common/builder/ops/pooling.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/resize.h"
#include "delegate/ops/data_format.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct FlexPatchesOptions {
  PaddingKind padding = PaddingKind::kValid;
  Dims ksizes;
  Dims strides;
  Dims rates;
  LITEGPU_FIELDS(padding, ksizes, strides, rates)
};

struct FlexCropOptions {
  std::string method = "bilinear";
  float extrapolation_value = 0;
  LITEGPU_FIELDS(method, extrapolation_value)
};

struct FlexBatchNormOptions {
  std::string data_format = "NHWC";
  float epsilon = 1e-4F;
  bool is_training = true;
  LITEGPU_FIELDS(data_format, epsilon, is_training)
};

absl::Status LowerExtractImagePatches(NodeContext& node, const FlexPatchesOptions& options) {
  WindowOptions window = {.padding = PaddingOf(options.padding)};
  ASSIGN_OR_RETURN(window.filter, SpatialList("ksizes", options.ksizes, Iota(4)));
  ASSIGN_OR_RETURN(window.stride, SpatialList("strides", options.strides, Iota(4)));
  ASSIGN_OR_RETURN(window.dilation, SpatialList("rates", options.rates, Iota(4)));
  RETURN_IF_ERROR(RequireRank(node.Raw(0), 4));
  return node.Set(Patches(node.Raw(0), window));
}

absl::Status LowerResizeBicubic(NodeContext& node, const Resize2dOptions& options) {
  if (options.align_corners && options.half_pixel_centers)
    return Unsupported("align_corners and half_pixel_centers exclude each other");
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  return node.Set(Resize(Cast(node.Raw(0), DataType::kFloat32), size,
                         ResizeOf(options, Interpolation::kCubic)));
}

absl::Status LowerCropAndResize(NodeContext& node, const FlexCropOptions& options) {
  const std::string& method = options.method;
  if (method != "bilinear" && method != "nearest")
    return Unsupported("the method is not bilinear or nearest");
  const Tensor images = Cast(node.Raw(0), DataType::kFloat32);
  ASSIGN_OR_RETURN(const Dims size, node.Ints(3));
  RETURN_IF_ERROR(RequireRank(images, 4));
  node.builder().RequireRange(node.Indices(2), 0, {images.shape[0] - 1},
                              "box_index has values outside [0, batch_size)");
  return node.Set(
      CropAndResize(images, node.Real(1), node.Indices(2), size,
                    method == "nearest" ? Interpolation::kNearest : Interpolation::kLinear,
                    options.extrapolation_value));
}

absl::Status LowerBatchNorm(NodeContext& node, const FlexBatchNormOptions& options) {
  if (options.is_training) return Unsupported("training is not supported; is_training=false is");
  ASSIGN_OR_RETURN(const Dims order, ChannelsLastOrder(options.data_format, node.Raw(0).rank()));
  const Tensor scale = node.Real(1) * Apply(Opcode::kRsqrt, node.Real(4) + options.epsilon);
  RETURN_IF_ERROR(
      node.Set(Transpose((Transpose(node.Real(0), order) - node.Real(3)) * scale + node.Real(2),
                         InversePermutation(order))));
  // The other outputs are for training: the statistics twice, and a spare.
  for (int output = 1; output < node.output_count(); ++output) {
    RETURN_IF_ERROR(node.Set(
        output < 5 ? node.Real(4 - output % 2) : node.builder().Scalar(DataType::kFloat32, {}),
        output));
  }
  return absl::OkStatus();
}

absl::Status LowerMod(NodeContext& node) {
  RequireNonZero(node.Raw(1));
  return node.Set(Apply(Opcode::kRem, node.Raw(0), node.Raw(1)));
}

struct FlexGatherOptions {
  int32_t batch_dims = 0;
  LITEGPU_FIELDS(batch_dims)
};

absl::Status LowerGatherV2(NodeContext& node, const FlexGatherOptions& options) {
  ASSIGN_OR_RETURN(const int64_t axis, node.OneInt(2));
  return SetGathered(node, axis, options.batch_dims);
}

absl::Status LowerConcatV2(NodeContext& node) {
  std::vector<Tensor> parts = node.AllRaw();
  parts.pop_back();
  ASSIGN_OR_RETURN(const int64_t given, node.OneInt(node.input_count() - 1));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, parts[0].rank()));
  if (std::ranges::count(parts, parts[0].type, &Tensor::type) != std::ssize(parts))
    return Unsupported("the inputs have different types");
  return node.Set(Concat(parts, axis));
}

// Inputs: the gradient, and the activation's own input.
absl::Status LowerReluGradient(NodeContext& node, double limit) {
  const Tensor x = node.Real(1);
  const Tensor passes = std::isinf(limit) ? Less(0, x) : And(Less(0, x), Less(x, limit));
  return node.Set(node.Real(0) * Cast(passes, DataType::kFloat32));
}

// For each of two shapes, the axes along which broadcasting them together repeats it.
absl::Status LowerBroadcastGradientArgs(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims first, node.Ints(0));
  ASSIGN_OR_RETURN(const Dims second, node.Ints(1));
  ASSIGN_OR_RETURN(const Shape both, BroadcastShape(first, second));
  for (const int side : {0, 1}) {
    const Dims& given = side == 0 ? first : second;
    const Shape aligned = Join(Shape(both.size() - given.size(), 1), given);
    Dims axes;
    for (int axis = 0; axis < Rank(both) && first != second; ++axis) {
      if (aligned[axis] == 1) axes.push_back(axis);
    }
    RETURN_IF_ERROR(node.Set(node.builder().Integers(axes), side));
  }
  return absl::OkStatus();
}

}  // namespace

OpList FlexOps() {
  return {
      {.op = Custom("FlexExtractImagePatches"),
       .types = kAnyType,
       .lower = LowerExtractImagePatches},
      {.op = Custom("FlexResizeBicubic"),
       .types = kFloats | kIntegers,
       .lower = LowerResizeBicubic},
      {.op = Custom("FlexCropAndResize"),
       .types = kFloats | kIntegers,
       .lower = LowerCropAndResize},
      {.op = Custom("FlexFusedBatchNormV3"), .types = kFloats, .lower = LowerBatchNorm},
      {.op = Custom("FlexMod"), .types = kFloats | kIntegers, .lower = LowerMod},
      {.op = Custom("FlexGatherV2"), .types = kAnyType, .lower = LowerGatherV2},
      {.op = Custom("FlexConcatV2"), .types = kAnyType, .lower = LowerConcatV2},
      {.op = Custom("FlexReluGrad"),
       .types = kFloats,
       .lower = [](NodeContext& node) { return LowerReluGradient(node, INFINITY); }},
      {.op = Custom("FlexRelu6Grad"),
       .types = kFloats,
       .lower = [](NodeContext& node) { return LowerReluGradient(node, 6); }},
      // These two take the activation's output, and then the gradient.
      {.op = Custom("FlexTanhGrad"),
       .types = kFloats,
       .lower =
           [](NodeContext& node) { return node.Set(node.Real(1) * (1 - Square(node.Real(0)))); }},
      {.op = Custom("FlexSigmoidGrad"),
       .types = kFloats,
       .lower =
           [](NodeContext& node) {
             return node.Set(node.Real(1) * node.Real(0) * (1 - node.Real(0)));
           }},
      {.op = Custom("FlexBroadcastGradientArgs"),
       .types = kWideIntegers,
       .lower = LowerBroadcastGradientArgs},
  };
}

}  // namespace litegpu
