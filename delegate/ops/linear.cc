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

// The operands and the ending of a sum of products. It is in int32 if the
// activations are 8-bit, and otherwise in float, with any weights widened.
class Accumulation {
 public:
  struct Inputs {
    int data;
    int weights;
    int bias;
    // The axis of the weights that may have a scale for each index.
    int channel_axis;
  };

  Accumulation(const NodeContext& node, const Inputs& inputs)
      : node_(node), fixed_(node), inputs_(inputs), integer_(IsInteger()) {}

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
    if (!integer_) return node_.Set(Activate(node_, total));

    ASSIGN_OR_RETURN(
        const Quantization weights,
        CheckedQuantization(node_.lowering().subgraph(), node_.node().inputs[inputs_.weights]));
    const double data_scale = fixed_.Scale(inputs_.data);
    const double output_scale = fixed_.OutputScale();
    std::vector<Multiplier> multipliers;
    multipliers.reserve(weights.scales.size());
    for (const float scale : weights.scales)
      multipliers.push_back(Multiplier::Of(data_scale * scale / output_scale));
    return fixed_.Finish(Rescale(total, multipliers, rounding));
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
  bool integer_;
};

// Old converters write a dilated convolution as a plain one on an image that was
// spread over the batch. This undoes that; BATCH_TO_SPACE_ND then cancels the view.
template <absl::Status (*kConvolve)(const NodeContext&, const WindowOptions&)>
absl::Status LowerWithDilation(NodeContext& node) {
  Lowering& lowering = node.lowering();
  const int input = node.node().inputs[0];
  const int output = node.node().outputs[0];
  WindowOptions window = WindowOf(node);
  const auto source = lowering.unblocked().find(input);
  if (source == lowering.unblocked().end() || source->second.block.size() != 2 ||
      window.padding != Padding::kValid || window.stride != ToSpatial({}) ||
      window.dilation != ToSpatial({}))
    return kConvolve(node, window);

  const auto& [image, block] = source->second;
  const Tensor spread = lowering.Get(input);
  window.dilation = ToSpatial(block);
  lowering.Set(input, image);
  RETURN_IF_ERROR(kConvolve(node, window));
  lowering.Set(input, spread);
  return node.Set(SpaceToBatch(lowering.Get(output), block));
}

absl::Status Conv2d(const NodeContext& node, const WindowOptions& window) {
  const Accumulation sum(node, {0, 1, 2, 0});
  return sum.Finish(Convolve(sum.Data(), Transpose(sum.Weights(), {1, 2, 3, 0}), window));
}

absl::Status DepthwiseConv2d(const NodeContext& node, const WindowOptions& window) {
  const Accumulation sum(node, {0, 1, 2, 3});
  const Tensor weights = sum.Weights();
  RETURN_IF_ERROR(RequireRank(weights, 4));
  return sum.Finish(Convolve(
      sum.Data(), Reshape(weights, {weights.shape[1], weights.shape[2], 1, weights.shape[3]}),
      window));
}

absl::Status LowerConv3d(NodeContext& node) {
  const Accumulation sum(node, {0, 1, 2, 4});
  RETURN_IF_ERROR(RequireRank(sum.Weights(), 5));
  return sum.Finish(Convolve(sum.Data(), sum.Weights(), WindowOf(node)));
}

// `order` brings the weights to [filter..., in, out].
absl::Status LowerTransposed(NodeContext& node, const Dims& order) {
  const Accumulation sum(node, {2, 1, 3, static_cast<int>(order.back())});
  const Tensor weights = Transpose(sum.Weights(), order);
  const Tensor image = sum.Data();
  ASSIGN_OR_RETURN(const Dims shape, node.Ints(0));
  RETURN_IF_ERROR(CheckShape(shape));
  if (shape.size() != order.size() || image.rank() != Rank(order) ||
      shape.front() != image.shape.front() || shape.back() != weights.shape.back()) {
    return Invalid("the output shape ", ToString(shape), " does not fit the input ",
                   ToString(image.shape), " and the weights");
  }
  return sum.Finish(ConvolveTransposed(image, weights, WindowOf(node),
                                       ToSpatial(Subshape(shape, 1, Rank(shape) - 1))));
}

absl::Status LowerFullyConnected(NodeContext& node) {
  if (node.Int("weights_format") != 0)
    return Unsupported("shuffled weights are not supported; the default format is");
  const Accumulation sum(node, {0, 1, 2, 0});
  const Tensor x = sum.Data();
  const Tensor weights = sum.Weights();
  ASSIGN_OR_RETURN(const Shape shape,
                   FullyConnectedShape(x.shape, weights.shape, node.Flag("keep_num_dims")));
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

absl::Status LowerBatchMatMul(NodeContext& node) {
  const Accumulation sum(node, {0, 1, 2, -1});
  return sum.Finish(MatrixProduct(node.Flag("adj_x") ? Adjoint(sum.Data()) : sum.Data(),
                                  node.Flag("adj_y") ? Adjoint(sum.Weights()) : sum.Weights()));
}

}  // namespace

OpList LinearOps() {
  constexpr const char* kConv3d =
      "padding:padding stride_w stride_h stride_d dilation_w dilation_h dilation_d "
      "activation:activation";
  return {
      {"CONV_2D", 3, 8, 2, kReals, LowerWithDilation<Conv2d>,
       "padding:padding stride_w stride_h activation:activation dilation_w dilation_h"},
      {"DEPTHWISE_CONV_2D", 4, 7, 2, kReals, LowerWithDilation<DepthwiseConv2d>,
       "padding:padding stride_w stride_h depth_multiplier activation:activation dilation_w "
       "dilation_h"},
      {"CONV_3D", 132, 1, 2, kFloats, LowerConv3d, kConv3d},
      {"TRANSPOSE_CONV", 67, 5, 3, kReals,
       [](NodeContext& node) { return LowerTransposed(node, {1, 2, 3, 0}); },
       "padding:padding stride_w stride_h activation:activation", 2},
      {"CONV_3D_TRANSPOSE", 141, 1, 3, kFloats,
       [](NodeContext& node) { return LowerTransposed(node, {0, 1, 2, 4, 3}); }, kConv3d, 2},
      {"FULLY_CONNECTED", 9, 14, 2, kReals, LowerFullyConnected,
       "activation:activation weights_format keep_num_dims:bool"},
      {"BATCH_MATMUL", 126, 4, 2, kReals, LowerBatchMatMul, "adj_x:bool adj_y:bool"},
  };
}

}  // namespace litegpu
