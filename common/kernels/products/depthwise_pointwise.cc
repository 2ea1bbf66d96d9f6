#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/window.h"
#include "common/kernels/products/depthwise.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kPairWidth = 4;

bool OnBytes(const Op& op) {
  return op.inputs[ConvolutionPair::kImage].type() != Arithmetic::kFloat;
}

// The second step as a product of its own. Bytes come from `middle`.
Op PointwiseStep(Op op, const Operand& middle) {
  const Expression& formula = op.inputs[ConvolutionPair::kFormula];
  Expression source = Expression::Load(middle);
  if (OnBytes(op))
    source =
        source.Then(Opcode::kSub, formula.terms()[formula.terms().back().arguments[1]].literal);
  const MatMul pointwise = op.As<ConvolutionPair>()->second.product();
  op.inputs = {source, op.inputs[ConvolutionPair::kSecondWeights]};
  op.primitive = pointwise;
  return op;
}

// With bytes, its depth counts words of four.
Product PointwiseOf(const Op& op) {
  const MatMul pointwise = op.As<ConvolutionPair>()->second.product();
  return {.batch = 1,
          .rows = pointwise.rows,
          .depth = pointwise.depth / (OnBytes(op) ? kPairWidth : 1),
          .cols = pointwise.cols};
}

// One spare vector a pixel spreads the pixels over the memory banks.
int64_t MiddleBytes(const Tiling& tiling, const Product& product) {
  return tiling.group_rows() * (product.depth + kPairWidth) * 4;
}

// Whether one group can take all columns, so that no other repeats the depthwise step.
bool IsNarrow(const Op& op) {
  constexpr int64_t kMostCols = 64;
  constexpr int64_t kMostDepth = 512;
  const MatMul pointwise = op.As<ConvolutionPair>()->second.product();
  return pointwise.cols <= kMostCols && pointwise.depth <= kMostDepth;
}

TileRound PairRound(int rows, int vectors) {
  const int cols = vectors * kPairWidth;
  return {.registers = rows * cols + 4 * rows + cols + 16,
          .arithmetic = 4 * rows * cols,
          .loads = rows + cols};
}

// The instructions that the depthwise step takes for one pixel.
double PixelTime(const Op& op) {
  constexpr double kTapTime = 15;
  const Convolution& depthwise = op.As<ConvolutionPair>()->first;
  const auto formula = static_cast<double>(op.inputs[ConvolutionPair::kFormula].terms().size());
  return static_cast<double>(depthwise.in_channels) *
         (kTapTime * static_cast<double>(depthwise.window.taps()) / kPairWidth + formula);
}

TileKernel PairKernel(const Op& op, const DeviceInfo& device) {
  const Product product = PointwiseOf(op);
  const bool narrow = IsNarrow(op);
  const int64_t room =
      std::min<int64_t>(device.limits.shared_bytes / 2, narrow ? 16 << 10 : 32 << 10);
  TileKernel kernel = {.round = PairRound, .allows = [=](const Tiling& tiling) {
                         return MiddleBytes(tiling, product) <= room &&
                                (!narrow || tiling.Groups(product, kPairWidth)[0] == 1);
                       }};
  if (narrow) {
    kernel.source_bytes = 16;
  } else {
    kernel.prologue = [each = PixelTime(op)](const Tiling& tiling) {
      return each * static_cast<double>(tiling.group_rows()) /
             static_cast<double>(tiling.group_threads());
    };
  }
  return kernel;
}

// Whether repeating the depthwise step for each block of columns takes less time than a dispatch.
bool PaysForRepeats(const Op& op, const DeviceInfo& device) {
  // Four microseconds of a core, for the barrier and for the first loads to arrive.
  constexpr double kDispatchTime = 870e3;
  const Product product = PointwiseOf(op);
  const auto best = [&](const TileKernel& kernel) {
    const Tiling tiling = ChooseTiling(product, kernel, device);
    return kernel.allows(tiling) ? ModelledTime(tiling, product, kernel, device) : INFINITY;
  };
  const double depthwise = PixelTime(op) * static_cast<double>(product.rows) / device.traits.cores;
  return best(PairKernel(op, device)) <= kDispatchTime + depthwise + best({.round = PairRound});
}

struct DepthwisePointwiseKernel : Tiling {
  static constexpr char kName[] = "depthwise_pointwise";
  static Fields<DepthwisePointwiseKernel> Space() {
    return TilingFields<DepthwisePointwiseKernel>();
  }
  static bool Applies(const Op& op) {
    const auto* pair = op.As<ConvolutionPair>();
    if (pair == nullptr || !IsPlainDepthwise(pair->first) || !pair->second.pointwise())
      return false;
    const MatMul pointwise = op.As<ConvolutionPair>()->second.product();
    if (!OnBytes(op)) return pointwise.depth % kPairWidth == 0;
    const Operand middle = {0, DataType::kInt8, View::Dense(pointwise.rows * pointwise.depth)};
    return pointwise.depth % (int64_t{kPairWidth} * kPairWidth) == 0 &&
           CanPack(PointwiseStep(op, middle));
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const Traits& traits = device.traits;
    if (OnBytes(op) && !(traits.fast_shared_memory && device.features.fast_integer_dot))
      return false;
    if (IsNarrow(op)) return traits.fast_shared_memory || traits.fast_textures;
    return traits.fast_shared_memory && PaysForRepeats(op, device);
  }

  static DepthwisePointwiseKernel Defaults(const Op& op, const DeviceInfo& device) {
    Tiling tiling = ChooseTiling(PointwiseOf(op), PairKernel(op, device), device);
    tiling.source_texture = PrefersTextures(device);
    return {tiling};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using Inputs = ConvolutionPair;
    const DeviceInfo& device = launcher.device();
    const Convolution& depthwise = op.As<ConvolutionPair>()->first;
    const Window& window = depthwise.window;
    const Product product = PointwiseOf(op);
    const Tiling tiling = Within(product);
    const int64_t middle_bytes = MiddleBytes(tiling, product);
    const Reading channels = {.cols = depthwise.in_channels, .width = kPairWidth};
    const bool bytes = OnBytes(op);
    // No dispatch binds this tensor, so it takes no memory.
    const Operand middle = launcher.Scratch(bytes ? DataType::kInt8 : DataType::kFloat32,
                                            product.rows * channels.cols);
    ASSIGN_OR_RETURN(const PackedProduct packed,
                     PackedProduct::Of(PointwiseStep(op, middle), bytes, launcher.graph()));
    const Arithmetic type = op.inputs[Inputs::kImage].type();
    const Expression& formula = op.inputs[Inputs::kFormula];

    // A program for any size is passed enough already.
    const Specialize channels_known =
        launcher.for_any_size() ? Specialize::kAlways : Specialize::kUnlessShared;

    KernelWriter kernel = launcher.Kernel("depthwise_pointwise");
    DefinePlainProduct(kernel, product, type, kPairWidth, channels_known);
    kernel.Divisor("QUADS", channels.cols / kPairWidth, channels_known);
    kernel.Capacity("MIDDLE_VECTORS", middle_bytes / (int64_t{kPairWidth} * 4));
    packed.DefineArithmetic(kernel, device);
    DefineWindow(kernel, window);
    ASSIGN_OR_RETURN(
        const int64_t sums_bytes,
        tiling.Define(kernel, product, {.type = type}, device.limits.shared_bytes - middle_bytes));
    const bool unroll = 8 * window.taps() + 24 <= device.traits.registers;
    kernel.Loop("LINE_LOOP", unroll);
    Reading image = channels;
    image.texture = source_texture && FitsTexture(op.inputs[Inputs::kImage], launcher);
    const Op first = {
        .primitive = depthwise,
        .inputs = {op.inputs[Inputs::kImage], op.inputs[Inputs::kFirstWeights]},
        // Bytes are multiplied as they would be stored, with their zero point.
        .epilogue = bytes ? formula.Part(formula.terms().back().arguments[0]) : formula};
    const Expression between =
        DefineTaps(kernel, first, image,
                   {.cols = channels.cols, .width = kPairWidth, .layout = Reading::Layout::kRows},
                   device.features.integer_dot, launcher.graph());
    kernel.Formula("between", between, channels, /*results=*/1);
    const Expression& weights = WeightsOf(packed.op);
    kernel.Input("weights", weights,
                 WeightsReading(product, weights, kPairWidth, weights_texture, device));
    kernel.Cursor("weights", product.depth);
    DefineUnsplit(kernel);
    kernel.Output(packed.op, product.cols, kPairWidth);
    const int64_t lines = unroll ? 1 : window.axes[1].filter;
    const int64_t first_rounds =
        CeilDiv(tiling.group_rows() * channels.cols / kPairWidth, group_threads());
    return launcher.Launch(
        kernel, tiling.Groups(product, kPairWidth), tiling.group_size(),
        {.flops = Flops(op),
         .shared_bytes = middle_bytes + sums_bytes,
         .rounds = first_rounds * lines + Rounds(product.depth, kPairWidth),
         .modelled_time = ModelledTime(tiling, product, PairKernel(op, device), device)});
  }
};

}  // namespace

Variant DepthwisePointwiseVariant() { return VariantOf<DepthwisePointwiseKernel>(); }

}  // namespace litegpu
