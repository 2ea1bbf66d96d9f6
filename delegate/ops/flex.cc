// Select TF ops, which the LiteRT wheel cannot run by itself.

#include <string>

#include "common/builder/ops/pooling.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/resize.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct FlexPool3dOptions {
  PaddingKind padding = PaddingKind::kValid;
  Dims ksize;
  Dims strides;
  std::string data_format = "NDHWC";
  LITEGPU_FIELDS(padding, ksize, strides, data_format)
};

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

// The transposition that brings a tensor of this data_format to channels last.
absl::StatusOr<Dims> ChannelsLastOrder(const std::string& format, int rank) {
  if (format != "NHWC" && format != "NCHW" && format != "NDHWC" && format != "NCDHW") {
    return Unsupported("the data_format is not NHWC, NCHW, NDHWC or NCDHW");
  }
  if (std::ssize(format) != rank)
    return Invalid("the data_format ", format, " does not fit rank ", rank);
  Dims order = Iota(rank);
  if (format[1] == 'C') std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

// A list with a value for each axis, which is 1 for the batch and the channels.
absl::StatusOr<Spatial> SpatialList(absl::string_view name, const Dims& list, const Dims& order) {
  if (list.size() != order.size() || list[order.front()] != 1 || list[order.back()] != 1) {
    return Unsupported(name, " is ", ToString(list), "; ", order.size(),
                       " values with 1 for the batch and the channels are supported");
  }
  Dims spatial;
  for (size_t i = 1; i + 1 < order.size(); ++i) spatial.push_back(list[order[i]]);
  return ToSpatial(spatial);
}

template <bool kAverage>
absl::Status LowerPool3d(NodeContext& node, const FlexPool3dOptions& options) {
  ASSIGN_OR_RETURN(const Dims order, ChannelsLastOrder(options.data_format, 5));
  WindowOptions window = {.padding = PaddingOf(options.padding)};
  ASSIGN_OR_RETURN(window.filter, SpatialList("ksize", options.ksize, order));
  ASSIGN_OR_RETURN(window.stride, SpatialList("strides", options.strides, order));
  const Tensor image = Transpose(node.Real(0), order);
  return node.Set(
      Transpose(kAverage ? AveragePool(image, window) : PoolWindows(image, Combine::kMax, window),
                InversePermutation(order)));
}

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

}  // namespace

OpList FlexOps() {
  return {
      {.op = Custom("FlexMaxPool3D"), .types = kFloats, .lower = LowerPool3d<false>},
      {.op = Custom("FlexAvgPool3D"), .types = kFloats, .lower = LowerPool3d<true>},
      {.op = Custom("FlexExtractImagePatches"),
       .types = kAnyType,
       .lower = LowerExtractImagePatches},
      {.op = Custom("FlexResizeBicubic"),
       .least_inputs = 2,
       .types = kFloats | kIntegers,
       .lower = LowerResizeBicubic},
      {.op = Custom("FlexCropAndResize"),
       .least_inputs = 4,
       .types = kFloats | kIntegers,
       .lower = LowerCropAndResize},
      {.op = Custom("FlexFusedBatchNormV3"),
       .least_inputs = 5,
       .types = kFloats,
       .lower = LowerBatchNorm},
      {.op = Custom("FlexErf"),
       .types = kFloats,
       .lower = [](NodeContext& node) { return node.Set(Apply(Opcode::kErf, node.Raw(0))); }},
      {.op = Custom("FlexMod"), .least_inputs = 2, .types = kFloats | kIntegers, .lower = LowerMod},
      {.op = Custom("FlexFloorDiv"),
       .least_inputs = 2,
       .types = kFloats | kIntegers,
       .lower = LowerFloorDiv},
      {.op = Custom("FlexTranspose"),
       .least_inputs = 2,
       .types = kAnyType,
       .lower = LowerTranspose},
      {.op = Custom("FlexStridedSlice"),
       .least_inputs = 4,
       .types = kAnyType,
       .lower = LowerStridedSlice},
  };
}

}  // namespace litegpu
