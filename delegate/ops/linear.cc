// Convolutions and matrix products.

#include "common/builder/ops/linear.h"

#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "common/builder/ops/reduction.h"
#include "delegate/lowering/accumulation.h"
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
  // Two options that are not needed lie in the room before this one.
  HostMap quant_spec = {.first_version = 15};
  std::string spec;
  float act_dilation = -1;
  LITEGPU_FIELDS(activation, weights_format, keep_num_dims, quant_spec, spec, act_dilation)
};

struct BatchMatMulOptions {
  bool adj_x = false;
  bool adj_y = false;
  LITEGPU_FIELDS(adj_x, adj_y)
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

absl::Status FinishConvolution(const Accumulation& sum, const Tensor& weights,
                               const WindowOptions& window) {
  return sum.Finish(sum.Data(), weights,
                    [&](const Tensor& a, const Tensor& b) { return Convolve(a, b, window); });
}

absl::Status LowerConv2d(NodeContext& node, const Conv2dOptions& options) {
  const Accumulation sum(node, {.channel_axis = 0}, options.activation);
  return FinishConvolution(sum, Transpose(sum.Weights(), {1, 2, 3, 0}), DilatedWindow(options));
}

absl::Status LowerDepthwise(NodeContext& node, const DepthwiseOptions& options) {
  const Accumulation sum(node, {.channel_axis = 3}, options.activation);
  const Tensor weights = sum.Weights();
  RETURN_IF_ERROR(RequireRank(weights, 4));
  return FinishConvolution(
      sum, Reshape(weights, {weights.shape[1], weights.shape[2], 1, weights.shape[3]}),
      DilatedWindow(options));
}

absl::Status LowerConv3d(NodeContext& node, const Conv3dOptions& options) {
  const Accumulation sum(node, {.channel_axis = 4}, options.activation);
  RETURN_IF_ERROR(RequireRank(sum.Weights(), 5));
  return FinishConvolution(sum, sum.Weights(), VolumeWindow(options));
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
  const Spatial size = ToSpatial(Subshape(shape, 1, Rank(shape) - 1));
  return sum.Finish(image, weights, [&](const Tensor& a, const Tensor& b) {
    return ConvolveTransposed(a, b, window, size);
  });
}

absl::Status LowerTransposedConv2d(NodeContext& node, const TransposedConvOptions& options) {
  return LowerTransposed(node, {1, 2, 3, 0}, WindowOf(options), options.activation);
}

absl::Status LowerTransposedConv3d(NodeContext& node, const Conv3dOptions& options) {
  return LowerTransposed(node, {0, 1, 2, 4, 3}, VolumeWindow(options), options.activation);
}

// Each block of `x` rounded to 4-bit multiples of a power of two: the least that brings its largest
// element to `limit` or below.
Tensor RoundToPowerBlocks(const Tensor& x, int64_t block, float limit) {
  constexpr double kMantissa = 1 << 23;
  const Tensor blocks = Reshape(x, {x.count() / block, block});
  const Tensor top = ReduceAxes(Apply(Opcode::kAbs, blocks), Combine::kMax, {1});
  // With bits, as a GPU's division and logarithm are not exact.
  const Tensor above =
      Reinterpret(top, DataType::kInt32, top.shape) - std::bit_cast<int32_t>(limit);
  const Tensor exponent = Clamp(Apply(Opcode::kShiftRight, above - 1, 23) + 1, -126, 126);
  const Tensor powers = Reinterpret((exponent * x.builder->Integers({-1, 1}) + 127) * kMantissa,
                                    DataType::kFloat32, {top.count(), 2});
  const Tensor steps = Apply(Opcode::kRoundEven, blocks * SliceAxis(powers, 1, 0, 1));
  return Reshape(Clamp(steps, -8, 7) * SliceAxis(powers, 1, 1, 1), x.shape);
}

// A quant_spec names arithmetic that a model was trained with. In this one, activations are rounded
// to 4 bits, and the weights' four values lie evenly around zero.
absl::Status ApplyQuantSpec(const NodeContext& node, const FullyConnectedOptions& options,
                            Tensor& x, Tensor& weights) {
  constexpr absl::string_view kSpec = "cint2_fp32_int4_e8m0_drq";
  constexpr int64_t kBlock = 32;
  if (options.spec != kSpec) return Unsupported("its quant_spec is not ", kSpec);
  ASSIGN_OR_RETURN(const Quantization quantization,
                   CheckedQuantization(node.lowering().subgraph(), node.InputTensor(1)));
  const TensorInfo& info = node.Info(1);
  if (!IsFloat(node.Info(0).type) || info.type != DataType::kInt2 || quantization.in_blocks() ||
      quantization.axis != 0 || HasZeroPoints(info) || info.shape[1] % kBlock != 0 ||
      !std::isfinite(options.act_dilation) || options.act_dilation < 0) {
    return Unsupported("its quant_spec needs floats in blocks of ", kBlock,
                       ", int2 weights with a scale for each channel, and an act_dilation");
  }
  GraphBuilder& builder = node.builder();
  const Tensor scales = builder.Floats({quantization.scales.begin(), quantization.scales.end()});
  x = RoundToPowerBlocks(Cast(x, DataType::kFloat32), kBlock, 7 + options.act_dilation);
  weights = DequantizeBlocks(node.Raw(1), {1, info.shape[1]}, InsertAxis(scales, 1),
                             Reshape(builder.Floats({-0.5}), {1, 1}));
  return absl::OkStatus();
}

absl::Status LowerFullyConnected(NodeContext& node, const FullyConnectedOptions& options) {
  if (options.weights_format != 0)
    return Unsupported("shuffled weights are not supported; the default format is");
  const Accumulation sum(node, {.channel_axis = 0}, options.activation,
                         Accumulation::Kernel::kFullyConnected);
  Tensor x = sum.Data();
  Tensor weights = sum.Weights();
  ASSIGN_OR_RETURN(const Shape shape,
                   FullyConnectedShape(x.shape, weights.shape, options.keep_num_dims));
  if (!options.spec.empty() || options.act_dilation >= 0)
    RETURN_IF_ERROR(ApplyQuantSpec(node, options, x, weights));
  return sum.Finish(
      Reshape(x, {x.count() / weights.shape[1], weights.shape[1]}), Transpose(weights, {1, 0}),
      [&](const Tensor& a, const Tensor& b) { return Reshape(MatrixProduct(a, b), shape); });
}

Tensor Adjoint(const Tensor& x) {
  Dims order = Iota(x.rank());
  if (x.rank() >= 2) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return Transpose(x, order);
}

absl::Status LowerBatchMatMul(NodeContext& node, const BatchMatMulOptions& options) {
  const Accumulation sum(node, {}, Activation::kNone, Accumulation::Kernel::kBatchMatMul);
  // For an int32 result, the host multiplies the bytes as they are stored.
  const bool raw = node.OutputInfo().type == DataType::kInt32 &&
                   node.Info(0).type == DataType::kInt8 && node.Info(1).type == DataType::kInt8;
  Tensor a = raw ? node.Raw(0) : sum.Data();
  Tensor b = raw ? node.Raw(1) : sum.Weights();
  if (options.adj_x) a = Adjoint(a);
  if (options.adj_y) b = Adjoint(b);
  return raw ? node.Set(MatrixProduct(a, b)) : sum.Finish(a, b, MatrixProduct);
}

}  // namespace

OpList LinearOps() {
  return {
      {.op = builtin::kConv2d, .max_version = 8, .types = kReals, .lower = LowerConv2d},
      {.op = builtin::kDepthwiseConv2d, .max_version = 7, .types = kReals, .lower = LowerDepthwise},
      {.op = builtin::kConv3d, .types = kFloats, .lower = LowerConv3d},
      {.op = builtin::kTransposeConv,
       .max_version = 5,
       .types = kReals,
       .typed_input = 2,
       .lower = LowerTransposedConv2d},
      {.op = builtin::kConv3dTranspose,
       .types = kFloats,
       .typed_input = 2,
       .lower = LowerTransposedConv3d},
      {.op = builtin::kFullyConnected,
       .max_version = 17,
       .types = kReals,
       .divisible_input = 1,
       .lower = LowerFullyConnected,
       .takes_sparse = true},
      {.op = builtin::kBatchMatmul,
       .max_version = 5,
       .types = kReals,
       .divisible_input = 1,
       .lower = LowerBatchMatMul,
       .flex = {"FlexBatchMatMulV3", "FlexBatchMatMul", "FlexBatchMatMulV2"}},
  };
}

}  // namespace litegpu
