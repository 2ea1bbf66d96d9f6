#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/window.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kPairWidth = 4;

Product PointwiseOf(const Op& op) {
  const MatMul& pointwise = op.As<DepthwisePointwise>()->pointwise;
  return {.batch = 1, .rows = pointwise.rows, .depth = pointwise.depth, .cols = pointwise.cols};
}

// One spare vector a pixel spreads the pixels over the memory banks.
int64_t MiddleBytes(const Tiling& tiling, const Product& product) {
  return tiling.group_rows() * (product.depth + kPairWidth) * 4;
}

struct DepthwisePointwiseKernel : Tiling {
  static constexpr char kName[] = "depthwise_pointwise";
  static Fields<DepthwisePointwiseKernel> Space() {
    return TilingFields<DepthwisePointwiseKernel>();
  }
  static bool Applies(const Op& op) {
    return Is<DepthwisePointwise>(op) && PointwiseOf(op).depth % kPairWidth == 0;
  }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return device.traits.fast_shared_memory || device.traits.fast_textures;
  }

  static DepthwisePointwiseKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = PointwiseOf(op);
    const auto round = [](int rows, int vectors) {
      const int cols = vectors * kPairWidth;
      return TileRound{.registers = rows * cols + 4 * rows + cols + 16,
                       .arithmetic = 4 * rows * cols,
                       .loads = rows + cols};
    };
    // A second group across would repeat the depthwise step.
    const int64_t room = std::min<int64_t>(device.limits.shared_bytes / 2, 16 << 10);
    const auto allows = [&](const Tiling& tiling) {
      return tiling.Groups(product, kPairWidth)[0] == 1 && MiddleBytes(tiling, product) <= room;
    };
    Tiling tiling =
        ChooseTiling(product, {.source_bytes = 16, .round = round, .allows = allows}, device);
    tiling.source_texture = PrefersTextures(device);
    return {tiling};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using Inputs = DepthwisePointwise;
    const DeviceInfo& device = launcher.device();
    const Window& window = op.As<DepthwisePointwise>()->depthwise.window;
    const Product product = PointwiseOf(op);
    const Tiling tiling = Within(product);
    const int64_t middle_bytes = MiddleBytes(tiling, product);
    const Reading channels = {.cols = product.depth, .width = kPairWidth};

    KernelWriter kernel = launcher.Kernel("depthwise_pointwise");
    DefinePlainProduct(kernel, product, Arithmetic::kFloat, kPairWidth, Specialize::kAlways);
    DefineWindow(kernel, window);
    ASSIGN_OR_RETURN(const int64_t sums_bytes,
                     tiling.Define(kernel, product, {}, device.limits.shared_bytes - middle_bytes));
    const bool unroll = 8 * window.taps() + 24 <= device.traits.registers;
    kernel.Loop("LINE_LOOP", unroll);
    Reading image = channels;
    image.texture = source_texture && FitsTexture(op.inputs[Inputs::kImage], launcher);
    kernel.Input("image", op.inputs[Inputs::kImage], image);
    kernel.Input("filters", op.inputs[Inputs::kFilter],
                 {.cols = product.depth, .width = kPairWidth, .layout = Reading::Layout::kRows});
    kernel.Formula("between", op.inputs[Inputs::kFormula], channels, /*results=*/1);
    kernel.Input(
        "weights", op.inputs[Inputs::kWeights],
        WeightsReading(product, op.inputs[Inputs::kWeights], kPairWidth, weights_texture, device));
    kernel.Cursor("weights", product.depth);
    DefineUnsplit(kernel);
    kernel.Output(op, product.cols, kPairWidth);
    const int64_t lines = unroll ? 1 : window.axes[1].filter;
    const int64_t first_rounds =
        CeilDiv(tiling.group_rows() * product.depth / kPairWidth, group_threads());
    return launcher.Launch(kernel, tiling.Groups(product, kPairWidth), tiling.group_size(),
                           {.flops = Flops(op),
                            .shared_bytes = middle_bytes + sums_bytes,
                            .rounds = first_rounds * lines + Rounds(product.depth, kPairWidth)});
  }
};

}  // namespace

Variant DepthwisePointwiseVariant() { return VariantOf<DepthwisePointwiseKernel>(); }

}  // namespace litegpu
