// Select TF ops, which the LiteRT wheel cannot run by itself.

#include <string>

#include "common/builder/ops/pooling.h"
#include "common/builder/ops/reduction.h"
#include "common/builder/ops/resize.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

// The transposition that brings a tensor of the node's data_format to channels last.
absl::StatusOr<Dims> ChannelsLastOrder(const NodeContext& node, int rank) {
  const std::string format = node.Text("data_format", rank == 5 ? "NDHWC" : "NHWC");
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
absl::StatusOr<Spatial> SpatialList(const NodeContext& node, absl::string_view name,
                                    const Dims& order) {
  const Dims list = node.List(name);
  if (list.size() != order.size() || list[order.front()] != 1 || list[order.back()] != 1) {
    return Unsupported(name, " is ", ToString(list), "; ", order.size(),
                       " values with 1 for the batch and the channels are supported");
  }
  Dims spatial;
  for (size_t i = 1; i + 1 < order.size(); ++i) spatial.push_back(list[order[i]]);
  return ToSpatial(spatial);
}

absl::StatusOr<WindowOptions> FlexWindow(const NodeContext& node, absl::string_view filter,
                                         const Dims& order) {
  const std::string padding = node.Text("padding");
  if (padding != "SAME" && padding != "VALID")
    return Unsupported("the padding is not SAME or VALID");
  WindowOptions window = {.padding = padding == "SAME" ? Padding::kSame : Padding::kValid};
  ASSIGN_OR_RETURN(window.filter, SpatialList(node, filter, order));
  ASSIGN_OR_RETURN(window.stride, SpatialList(node, "strides", order));
  return window;
}

template <bool kAverage>
absl::Status LowerPool3d(NodeContext& node) {
  ASSIGN_OR_RETURN(const Dims order, ChannelsLastOrder(node, 5));
  ASSIGN_OR_RETURN(const WindowOptions window, FlexWindow(node, "ksize", order));
  const Tensor image = Transpose(node.Real(0), order);
  return node.Set(
      Transpose(kAverage ? AveragePool(image, window) : PoolWindows(image, Combine::kMax, window),
                InversePermutation(order)));
}

absl::Status LowerExtractImagePatches(NodeContext& node) {
  ASSIGN_OR_RETURN(WindowOptions window, FlexWindow(node, "ksizes", Iota(4)));
  ASSIGN_OR_RETURN(window.dilation, SpatialList(node, "rates", Iota(4)));
  RETURN_IF_ERROR(RequireRank(node.Raw(0), 4));
  return node.Set(Patches(node.Raw(0), window));
}

absl::Status LowerResizeBicubic(NodeContext& node) {
  const ResizeOptions options = {Interpolation::kCubic, node.Flag("align_corners"),
                                 node.Flag("half_pixel_centers")};
  if (options.align_corners && options.half_pixel_centers)
    return Unsupported("align_corners and half_pixel_centers exclude each other");
  ASSIGN_OR_RETURN(const Dims size, node.Ints(1));
  return node.Set(Resize(Cast(node.Raw(0), DataType::kFloat32), size, options));
}

absl::Status LowerCropAndResize(NodeContext& node) {
  const std::string method = node.Text("method", "bilinear");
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
                    static_cast<float>(node.Float("extrapolation_value"))));
}

absl::Status LowerBatchNorm(NodeContext& node) {
  if (node.Int("is_training", 1) != 0)
    return Unsupported("training is not supported; is_training=false is");
  ASSIGN_OR_RETURN(const Dims order, ChannelsLastOrder(node, node.Raw(0).rank()));
  const Tensor scale =
      node.Real(1) * Apply(Opcode::kRsqrt, node.Real(4) + node.Float("epsilon", 1e-4));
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
  constexpr int kCustom = OpSpec::kCustom;
  return {
      {"FlexMaxPool3D", kCustom, 1, 1, kFloats, LowerPool3d<false>},
      {"FlexAvgPool3D", kCustom, 1, 1, kFloats, LowerPool3d<true>},
      {"FlexExtractImagePatches", kCustom, 1, 1, kAnyType, LowerExtractImagePatches},
      {"FlexResizeBicubic", kCustom, 1, 2, kFloats | kIntegers, LowerResizeBicubic},
      {"FlexCropAndResize", kCustom, 1, 4, kFloats | kIntegers, LowerCropAndResize},
      {"FlexFusedBatchNormV3", kCustom, 1, 5, kFloats, LowerBatchNorm},
      {"FlexErf", kCustom, 1, 1, kFloats,
       [](NodeContext& node) { return node.Set(Apply(Opcode::kErf, node.Raw(0))); }},
      {"FlexMod", kCustom, 1, 2, kFloats | kIntegers, LowerMod},
      {"FlexFloorDiv", kCustom, 1, 2, kFloats | kIntegers, LowerFloorDiv},
      {"FlexTranspose", kCustom, 1, 2, kAnyType, LowerTranspose},
      {"FlexStridedSlice", kCustom, 1, 4, kAnyType, LowerStridedSlice},
  };
}

}  // namespace litegpu
