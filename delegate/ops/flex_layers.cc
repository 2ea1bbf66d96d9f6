// Select TF's convolutions, pools and dense layers, which the converter leaves for a type or an
// open shape that the builtin ops lack. Their weights and options are laid out differently.

#include <algorithm>
#include <string>

#include "common/builder/ops/linear.h"
#include "common/builder/ops/pooling.h"
#include "delegate/ops/data_format.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct FlexWindowOptions {
  std::string padding = "VALID";
  Dims ksize;
  Dims strides;
  Dims dilations;
  // Before and after, for each axis.
  Dims explicit_paddings;
  // By default, channels are last.
  std::string data_format;
  LITEGPU_FIELDS(padding, ksize, strides, dilations, explicit_paddings, data_format)
};

struct FlexMatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  LITEGPU_FIELDS(transpose_a, transpose_b)
};

struct FlexBiasOptions {
  std::string data_format = "NHWC";
  LITEGPU_FIELDS(data_format)
};

absl::StatusOr<WindowOptions> WindowOf(const FlexWindowOptions& options, const Dims& order) {
  WindowOptions window = {.padding = options.padding == "SAME" ? Padding::kSame : Padding::kValid};
  ASSIGN_OR_RETURN(window.stride, SpatialList("strides", options.strides, order));
  if (!options.ksize.empty()) {
    ASSIGN_OR_RETURN(window.filter, SpatialList("ksize", options.ksize, order));
  }
  if (!options.dilations.empty()) {
    ASSIGN_OR_RETURN(window.dilation, SpatialList("dilations", options.dilations, order));
  }
  if (options.padding == "SAME" || options.padding == "VALID") return window;
  if (options.padding != "EXPLICIT" || options.explicit_paddings.size() != 2 * order.size())
    return Unsupported("the padding is not SAME, VALID, or EXPLICIT with two values an axis");
  Dims before;
  Dims after;
  for (const int64_t axis : Subshape(order, 1, Rank(order) - 1)) {
    before.push_back(options.explicit_paddings[2 * axis]);
    after.push_back(options.explicit_paddings[2 * axis + 1]);
  }
  window.padding = Padding::kExplicit;
  window.before = ToSpatial(before, 0);
  window.after = ToSpatial(after, 0);
  return window;
}

absl::StatusOr<Dims> OrderOf(const FlexWindowOptions& options, int rank) {
  return options.data_format.empty() ? Iota(rank) : ChannelsLastOrder(options.data_format, rank);
}

using Slide = Tensor (*)(const NodeContext&, const Tensor& image, const WindowOptions&);

template <int kRank, Slide kSlide>
absl::Status LowerSliding(NodeContext& node, const FlexWindowOptions& options) {
  ASSIGN_OR_RETURN(const Dims order, OrderOf(options, kRank));
  ASSIGN_OR_RETURN(const WindowOptions window, WindowOf(options, order));
  return node.Set(
      Transpose(kSlide(node, Transpose(node.Real(0), order), window), InversePermutation(order)));
}

// Inputs: the shape of a convolution's image, its weights, and a tensor like its result.
template <int kRank>
absl::Status LowerBackpropInput(NodeContext& node, const FlexWindowOptions& options) {
  ASSIGN_OR_RETURN(const Dims order, OrderOf(options, kRank));
  ASSIGN_OR_RETURN(const WindowOptions window, WindowOf(options, order));
  const Tensor weights = node.Real(1);
  const Tensor image = Transpose(node.Real(2), order);
  ASSIGN_OR_RETURN(Dims size, node.Ints(0));
  RETURN_IF_ERROR(CheckShape(size));
  RETURN_IF_ERROR(RequireRank(weights, kRank));
  RETURN_IF_ERROR(RequireRank(image, kRank));
  // It may give only the spatial sizes.
  if (Rank(size) != kRank - 2) {
    ASSIGN_OR_RETURN(size, TransposeShape(size, order));
    if (size.front() != image.shape.front() || size.back() != weights.shape[kRank - 2])
      return Invalid("the output shape ", ToString(size),
                     " does not fit the input and the weights");
    size = Subshape(size, 1, kRank - 1);
  }
  return node.Set(Transpose(
      ConvolveTransposed(image, MoveAxis(weights, kRank - 2, kRank - 1), window, ToSpatial(size)),
      InversePermutation(order)));
}

Tensor SlideMax(const NodeContext& /*node*/, const Tensor& image, const WindowOptions& window) {
  return PoolWindows(image, Combine::kMax, window);
}

Tensor SlideAverage(const NodeContext& /*node*/, const Tensor& image, const WindowOptions& window) {
  return AveragePool(image, window);
}

Tensor SlideFilter(const NodeContext& node, const Tensor& image, const WindowOptions& window) {
  return Convolve(image, node.Real(1), window);
}

// The weights are [height, width, channels, multiplier].
Tensor SlideDepthwise(const NodeContext& node, const Tensor& image, const WindowOptions& window) {
  const Tensor weights = node.Real(1);
  if (!node.builder().Check(RequireRank(weights, 4))) return image;
  const Shape& shape = weights.shape;
  return Convolve(image, Reshape(weights, {shape[0], shape[1], 1, shape[2] * shape[3]}), window);
}

absl::Status LowerMatMul(NodeContext& node, const FlexMatMulOptions& options) {
  const auto operand = [&](int input, bool transposed) {
    return Transpose(node.Real(input), transposed ? Dims{1, 0} : Dims{0, 1});
  };
  return node.Set(MatrixProduct(operand(0, options.transpose_a), operand(1, options.transpose_b)));
}

absl::Status LowerBiasAdd(NodeContext& node, const FlexBiasOptions& options) {
  const Tensor x = node.Raw(0);
  const Tensor bias = node.Raw(1);
  const int inner_axes = options.data_format == "NCHW" ? std::max(x.rank() - 2, 0) : 0;
  return node.Set(x + Reshape(bias, Join({bias.count()}, Shape(inner_axes, 1))));
}

}  // namespace

OpList FlexLayerOps() {
  return {
      {.op = Custom("FlexConv2D"), .types = kFloats, .lower = LowerSliding<4, SlideFilter>},
      {.op = Custom("FlexConv3D"), .types = kFloats, .lower = LowerSliding<5, SlideFilter>},
      {.op = Custom("FlexDepthwiseConv2dNative"),
       .types = kFloats,
       .lower = LowerSliding<4, SlideDepthwise>},
      {.op = Custom("FlexMaxPool"), .types = kFloats, .lower = LowerSliding<4, SlideMax>},
      {.op = Custom("FlexMaxPool3D"), .types = kFloats, .lower = LowerSliding<5, SlideMax>},
      {.op = Custom("FlexAvgPool"), .types = kFloats, .lower = LowerSliding<4, SlideAverage>},
      {.op = Custom("FlexAvgPool3D"), .types = kFloats, .lower = LowerSliding<5, SlideAverage>},
      {.op = Custom("FlexMatMul"), .types = kFloats, .lower = LowerMatMul},
      {.op = Custom("FlexBiasAdd"), .types = kFloats | kIntegers, .lower = LowerBiasAdd},
      {.op = Custom("FlexConv2DBackpropInput"),
       .types = kFloats,
       .typed_input = 2,
       .lower = LowerBackpropInput<4>},
      {.op = Custom("FlexConv3DBackpropInputV2"),
       .types = kFloats,
       .typed_input = 2,
       .lower = LowerBackpropInput<5>},
  };
}

}  // namespace litegpu
