#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/window.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/cpu/wide_tile.h"
#include "common/kernels/products/depthwise.h"

namespace litegpu {

namespace {

// The ring is on a thread's stack. It has one size, so that layers share programs.
constexpr int64_t kRingBytes = 128 << 10;

struct PointwiseDepthwiseKernel {
  using Self = PointwiseDepthwiseKernel;
  static constexpr char kName[] = "pointwise_depthwise";
  static Fields<Self> Space() {
    return {{"width", &Self::width, kWidths},
            {"tile_rows", &Self::tile_rows, {1, 4, 6, 7, 8}},
            {"tile_vectors", &Self::tile_vectors, {1, 2, 4}, &Self::tile_rows},
            {"bands", &Self::bands, {1, 2, 4, 8, 16}}};
  }
  static bool Applies(const Op& op) {
    const auto* pair = op.As<ConvolutionPair>();
    // Integer products keep their own kernel, which has dot products.
    return pair != nullptr && pair->first.pointwise() && IsPlainDepthwise(pair->second) &&
           !pair->second.window.mirrored() &&
           op.inputs[ConvolutionPair::kImage].type() == Arithmetic::kFloat;
  }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return HasSerialCores(device);
  }

  static Self Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [first, depthwise] = *op.As<ConvolutionPair>();
    const MatMul pointwise = first.product();
    const int width = device.traits.vector_width;
    const WideTile tile = WideTile::For(device, pointwise.rows, pointwise.cols, width);
    // Bands repeat the lines between them, so there are only enough to share the work evenly.
    const int64_t panels = depthwise.batch * CeilDiv(pointwise.cols, int64_t{tile.vectors} * width);
    int bands = 1;
    while (bands < 16 && depthwise.window.axes[1].output >= 14 * int64_t{bands} &&
           RoundUp(panels * bands, device.traits.cores) * 8 > panels * bands * 9)
      bands *= 2;
    return {.width = width, .tile_rows = tile.rows, .tile_vectors = tile.vectors, .bands = bands};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum ConvolutionPair::Input;
    if (!HasSerialCores(launcher.device())) return Unsupported("the ring needs a CPU's stack");
    const auto& [first, depthwise] = *op.As<ConvolutionPair>();
    const MatMul pointwise = first.product();
    const auto& [z, y, x] = depthwise.window.axes;
    const int64_t panel = int64_t{tile_vectors} * width;
    const int64_t ring = kRingBytes / (panel * 4);
    if (y.filter * x.input + tile_rows > ring)
      return Unsupported("the lines are too long for the ring");
    const int64_t band = CeilDiv(y.output, bands);

    KernelWriter kernel = launcher.Kernel("cpu/pointwise_depthwise");
    kernel.DefineTypes(op.inputs[kImage].type(), width);
    kernel.Define("TILE_ROWS", tile_rows);
    kernel.Define("TILE_VECTORS", tile_vectors);
    kernel.Define("RING", ring);
    kernel.Size("BAND", band);
    kernel.Size("K", pointwise.depth);
    kernel.Size("COLS", pointwise.cols);
    DefineWindow(kernel, depthwise.window);
    kernel.Input("source", op.inputs[kImage], {.cols = pointwise.depth});
    const Reading panels = TilePanels(pointwise.cols, width, panel);
    DefinePanels(kernel, op.inputs[kFirstWeights], panels, panel, launcher.device());
    kernel.Formula("between", op.inputs[kFormula], {.cols = pointwise.cols, .width = width},
                   /*results=*/1);
    kernel.Input("filter", op.inputs[kSecondWeights], panels);
    kernel.Output(op, pointwise.cols, width);
    return launcher.Launch(
        kernel, {CeilDiv(pointwise.cols, panel), CeilDiv(y.output, band), depthwise.batch},
        {1, 1, 1}, {.flops = Flops(op)});
  }

  int width = 1;
  int tile_rows = 1;
  int tile_vectors = 1;
  // Into how many strips of lines the image is cut.
  int bands = 1;
};

}  // namespace

Variant PointwiseDepthwiseVariant() { return VariantOf<PointwiseDepthwiseKernel>(); }

}  // namespace litegpu
