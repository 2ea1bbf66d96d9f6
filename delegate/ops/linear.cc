// Convolutions and matrix products.

#include "common/builder/ops/linear.h"

#include <vector>

#include "delegate/lowering/activation.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/lowering/quantization.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct Conv2dOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride_w = 1;
  int32_t stride_h = 1;
  Activation activation = Activation::kNone;
  int32_t dilation_w = 1;
  int32_t dilation_h = 1;
  LITEGPU_FIELDS(padding, stride_w, stride_h, activation, dilation_w, dilation_h)
};

struct DepthwiseOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride_w = 1;
  int32_t stride_h = 1;
  int32_t depth_multiplier = 0;
  Activation activation = Activation::kNone;
  int32_t dilation_w = 1;
  int32_t dilation_h = 1;
  LITEGPU_FIELDS(padding, stride_w, stride_h, depth_multiplier, activation, dilation_w, dilation_h)
};

struct Conv3dOptions {
  PaddingKind padding = PaddingKind::kValid;
  int32_t stride_w = 1;
  int32_t stride_h = 1;
  int32_t stride_d = 1;
  int32_t dilation_w = 1;
  int32_t dilation_h = 1;
  int32_t dilation_d = 1;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(padding, stride_w, stride_h, stride_d, dilation_w, dilation_h, dilation_d,
                 activation)
};

struct FullyConnectedOptions {
  Activation activation = Activation::kNone;
  int32_t weights_format = 0;
  bool keep_num_dims = false;
  LITEGPU_FIELDS(activation, weights_format, keep_num_dims)
};

struct BatchMatMulOptions {
  bool adj_x = false;
  bool adj_y = false;
  LITEGPU_FIELDS(adj_x, adj_y)
};

// The operands and the ending of a sum of products. It is in int32 if the
// activations are 8-bit, and otherwise in float, with any weights widened.
class Accumulation {
 public:
  struct Inputs {
    int data = 0;
    int weights = 1;
    int bias = 2;
    // The axis of the weights that may have a scale for each index.
    std::optional<int64_t> channel_axis = std::nullopt;
  };

  Accumulation(const NodeContext& node, const Inputs& inputs, Activation activation)
      : node_(node),
        fixed_(node),
        inputs_(inputs),
        activation_(activation),
        integer_(IsInteger()) {}

  Tensor Data() const {
    return integer_ ? fixed_.Centered(inputs_.data) : node_.Real(inputs_.data);
  }
  Tensor Weights() const {
    return integer_ ? fixed_.Centered(inputs_.weights) : node_.Real(inputs_.weights);
  }

  // Adds the bias, applies the activation, and sets the output.
  absl::Status Finish(const Tensor& sums, Rounding rounding = Rounding::kTwice) const {
    RETURN_IF_ERROR(node_.builder().status());
    Tensor total = sums;
    if (node_.Has(inputs_.bias) && ElementCount(node_.ShapeOf(inputs_.bias)) > 0) {
      total = total + Reshape(integer_ ? node_.Raw(inputs_.bias) : node_.Real(inputs_.bias),
                              {sums.shape.back()});
    }
    if (!integer_) return node_.Set(Activate(activation_, total));

    ASSIGN_OR_RETURN(
        const Quantization weights,
        CheckedQuantization(node_.lowering().subgraph(), node_.node().inputs[inputs_.weights]));
    const double data_scale = fixed_.Scale(inputs_.data);
    const double output_scale = fixed_.OutputScale();
    std::vector<Multiplier> multipliers;
    multipliers.reserve(weights.scales.size());
    for (const float scale : weights.scales)
      multipliers.push_back(Multiplier::Of(data_scale * scale / output_scale));
    return fixed_.Finish(Rescale(total, multipliers, rounding), activation_);
  }

 private:
  bool IsInteger() const {
    const auto one_scale = [](const TensorInfo& info) {
      return BitsOf(info.type) == 8 && info.quantization && info.quantization->scales.size() == 1;
    };
    const TensorInfo& weights = node_.Info(inputs_.weights);
    const bool by_channel = BitsOf(weights.type) <= 8 && weights.quantization &&
                            weights.quantization->block_size == 0 &&
                            (weights.quantization->scales.size() == 1 ||
                             weights.quantization->axis == inputs_.channel_axis);
    return one_scale(node_.Info(inputs_.data)) && one_scale(node_.OutputInfo()) && by_channel;
  }

  const NodeContext& node_;
  FixedPointNode fixed_;
  Inputs inputs_;
  Activation activation_;
  bool integer_;
};

template <typename Options>
WindowOptions DilatedWindow(const Options& options) {
  return {.stride = {1, options.stride_h, options.stride_w},
          .dilation = {1, options.dilation_h, options.dilation_w},
          .padding = PaddingOf(options.padding)};
}

WindowOptions VolumeWindow(const Conv3dOptions& options) {
  WindowOptions window = DilatedWindow(options);
  window.stride[0] = options.stride_d;
  window.dilation[0] = options.dilation_d;
  return window;
}

absl::Status LowerConv2d(NodeContext& node, const Conv2dOptions& options) {
  const Accumulation sum(node, {.channel_axis = 0}, options.activation);
  return sum.Finish(
      Convolve(sum.Data(), Transpose(sum.Weights(), {1, 2, 3, 0}), DilatedWindow(options)));
}

absl::Status LowerDepthwise(NodeContext& node, const DepthwiseOptions& options) {
  const Accumulation sum(node, {.channel_axis = 3}, options.activation);
  const Tensor weights = sum.Weights();
  RETURN_IF_ERROR(RequireRank(weights, 4));
  return sum.Finish(Convolve(
      sum.Data(), Reshape(weights, {weights.shape[1], weights.shape[2], 1, weights.shape[3]}),
      DilatedWindow(options)));
}

absl::Status LowerConv3d(NodeContext& node, const Conv3dOptions& options) {
  const Accumulation sum(node, {.channel_axis = 4}, options.activation);
  RETURN_IF_ERROR(RequireRank(sum.Weights(), 5));
  return sum.Finish(Convolve(sum.Data(), sum.Weights(), VolumeWindow(options)));
}

// `order` brings the weights to [filter..., in, out].
absl::Status LowerTransposed(NodeContext& node, const Dims& order, const WindowOptions& window,
                             Activation activation) {
  const Accumulation sum(node, {.data = 2, .weights = 1, .bias = 3, .channel_axis = order.back()},
                         activation);
  const Tensor weights = Transpose(sum.Weights(), order);
  const Tensor image = sum.Data();
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(0));
  RETURN_IF_ERROR(CheckShape(shape));
  if (shape.size() != order.size() || image.rank() != Rank(order) ||
      shape.front() != image.shape.front() || shape.back() != weights.shape.back()) {
    return Invalid("the output shape ", ToString(shape), " does not fit the input ",
                   ToString(image.shape), " and the weights");
  }
  return sum.Finish(
      ConvolveTransposed(image, weights, window, ToSpatial(Subshape(shape, 1, Rank(shape) - 1))));
}

absl::Status LowerTransposedConv2d(NodeContext& node, const TransposedConvOptions& options) {
  return LowerTransposed(node, {1, 2, 3, 0}, WindowOf(options), options.activation);
}

absl::Status LowerTransposedConv3d(NodeContext& node, const Conv3dOptions& options) {
  return LowerTransposed(node, {0, 1, 2, 4, 3}, VolumeWindow(options), options.activation);
}

absl::Status LowerFullyConnected(NodeContext& node, const FullyConnectedOptions& options) {
  if (options.weights_format != 0)
    return Unsupported("shuffled weights are not supported; the default format is");
  const Accumulation sum(node, {.channel_axis = 0}, options.activation);
  const Tensor x = sum.Data();
  const Tensor weights = sum.Weights();
  ASSIGN_OR_RETURN(const Shape shape,
                   FullyConnectedShape(x.shape, weights.shape, options.keep_num_dims));
  const Tensor product = MatrixProduct(Reshape(x, {x.count() / weights.shape[1], weights.shape[1]}),
                                       Transpose(weights, {1, 0}));
  // The reference kernel scales these sums in double, so it rounds once.
  return sum.Finish(Reshape(product, shape), Rounding::kOnce);
}

Tensor Adjoint(const Tensor& x) {
  Dims order = Iota(x.rank());
  if (x.rank() >= 2) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return Transpose(x, order);
}

absl::Status LowerBatchMatMul(NodeContext& node, const BatchMatMulOptions& options) {
  const Accumulation sum(node, {}, Activation::kNone);
  return sum.Finish(MatrixProduct(options.adj_x ? Adjoint(sum.Data()) : sum.Data(),
                                  options.adj_y ? Adjoint(sum.Weights()) : sum.Weights()));
}

}  // namespace

OpList LinearOps() {
  return {
      {.op = builtin::kConv2d,
       .max_version = 8,
       .least_inputs = 2,
       .types = kReals,
       .lower = LowerConv2d},
      {.op = builtin::kDepthwiseConv2d,
       .max_version = 7,
       .least_inputs = 2,
       .types = kReals,
       .lower = LowerDepthwise},
      {.op = builtin::kConv3d, .least_inputs = 2, .types = kFloats, .lower = LowerConv3d},
      {.op = builtin::kTransposeConv,
       .max_version = 5,
       .least_inputs = 3,
       .types = kReals,
       .typed_input = 2,
       .lower = LowerTransposedConv2d},
      {.op = builtin::kConv3dTranspose,
       .least_inputs = 3,
       .types = kFloats,
       .typed_input = 2,
       .lower = LowerTransposedConv3d},
      {.op = builtin::kFullyConnected,
       .max_version = 14,
       .least_inputs = 2,
       .types = kReals,
       .lower = LowerFullyConnected},
      {.op = builtin::kBatchMatmul,
       .max_version = 4,
       .least_inputs = 2,
       .types = kReals,
       .lower = LowerBatchMatMul},
  };
}

}  // namespace litegpu
