#include "common/kernels/products/depthwise.h"

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/window.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

// Past these, a filter's loops stay rolled, and a tile has one pixel along them.
constexpr int64_t kMostUnrolledTaps = 49;
constexpr int64_t kMostUnrolledLine = 16;
// A larger patch can take a compiler over a minute.
constexpr int64_t kMostPatchPixels = 36;

// A tile pays only where neighbouring windows overlap.
int64_t TileAlong(const WindowAxis& axis, bool unrolled, int64_t wanted) {
  return unrolled && axis.dilation == 1 && axis.stride < axis.filter && axis.output > 1 ? wanted
                                                                                        : 1;
}

int64_t PatchAlong(const WindowAxis& axis, int64_t tile) {
  return (tile - 1) * axis.stride + axis.filter;
}

// A compiler starts all the loads of an unrolled patch at once.
bool PatchFits(const Window& window, int64_t tile_x, int64_t tile_y, const DeviceInfo& device) {
  const int64_t vectors =
      PatchAlong(window.axes[2], tile_x) * PatchAlong(window.axes[1], tile_y) + window.taps();
  return 4 * vectors <= device.traits.registers;
}

struct DepthwiseKernel : DepthwiseTiling {
  static constexpr char kName[] = "depthwise";
  static Fields<DepthwiseKernel> Space() {
    return {{"width", &DepthwiseTiling::width, kWidths},
            {"threads", &DepthwiseTiling::threads, kRowThreads},
            {"tile_x", &DepthwiseTiling::tile_x, kDepthwiseTileX},
            {"tile_y", &DepthwiseTiling::tile_y, kDepthwiseTileY, &DepthwiseTiling::tile_x},
            {"textures", &DepthwiseKernel::textures}};
  }
  static bool Applies(const Op& op) { return IsDepthwise(op); }
  static DepthwiseKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Convolution& convolution = *op.As<Convolution>();
    // A large GPU needs the threads more than the saved loads.
    const int64_t pixels_each =
        op.destination.view.count() / 4 / device.traits.cores / device.traits.threads_per_core;
    return {{.width = VectorWidth(device, convolution.out_channels),
             .threads = RowThreads(device),
             .tile_x = pixels_each >= 2 ? 2 : 1,
             .tile_y = pixels_each >= 4 && PatchFits(convolution.window, 2, 2, device) ? 2 : 1},
            PrefersTextures(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    return Launch(op,
                  {.unroll_lines = PatchFits(op.As<Convolution>()->window, tile_x, 1, device),
                   .textures = textures,
                   .dots = device.features.integer_dot && device.features.fast_integer_dot},
                  launcher);
  }

  bool textures = false;
};

}  // namespace

bool IsPlainDepthwise(const Convolution& convolution) {
  constexpr int64_t kMostTaps = 25;
  const auto& [z, y, x] = convolution.window.axes;
  return convolution.depthwise() && z == WindowAxis{} && y.dilation == 1 && x.dilation == 1 &&
         convolution.window.taps() <= kMostTaps;
}

Expression DefineTaps(KernelWriter& kernel, const Op& op, Reading image, const Reading& filter,
                      bool dots, Graph& graph) {
  constexpr int kWord = 4;
  const std::optional<PackedProduct> packed =
      dots && image.width == kWord ? PackedProduct::OfDepthwise(op, graph) : std::nullopt;
  kernel.Flag("IMAGE_WORDS", packed.has_value());
  if (packed) {
    kernel.needs().integer_dot = true;
    kernel.Size("IMAGE_PADDING", packed->padding.value_or(0));
    image = {.cols = image.cols / kWord};
  }
  const Op& seen = packed ? packed->op : op;
  kernel.Input("image", SourceOf(seen), image);
  kernel.Input("filters", WeightsOf(seen), filter);
  return seen.epilogue;
}

absl::Status DepthwiseTiling::Launch(const Op& op, const Style& style, Launcher& launcher) const {
  const Convolution& convolution = *op.As<Convolution>();
  const auto& [z, y, x] = convolution.window.axes;
  const bool unroll_x = x.filter <= kMostUnrolledLine;
  const bool may_unroll_y = unroll_x && x.filter * y.filter <= kMostUnrolledTaps;
  const int64_t across = TileAlong(x, unroll_x, tile_x);
  int64_t down = TileAlong(y, may_unroll_y, tile_y);
  while (down > 1 && PatchAlong(x, across) * PatchAlong(y, down) > kMostPatchPixels) down /= 2;
  const bool unroll_y = may_unroll_y && (down > 1 || style.unroll_lines);
  const int64_t tiles_x = CeilDiv(x.output, across);
  const int64_t tiles_y = CeilDiv(y.output, down);
  const int64_t channels = convolution.out_channels;

  KernelWriter kernel = launcher.Kernel("depthwise");
  kernel.DefineTypes(SourceOf(op).type(), width);
  DefineWindow(kernel, convolution.window, /*strides=*/Specialize::kAlways);
  kernel.Define("TILE_X", across);
  kernel.Define("TILE_Y", down);
  kernel.Loop("X_LOOP", unroll_x);
  kernel.Loop("Y_LOOP", unroll_y);
  kernel.Flag("SKIP_PIXELS", style.branches);
  kernel.Flag("SKIP_LINES", style.branches && !unroll_y);
  kernel.Divisor("TILES_X", tiles_x);
  kernel.Divisor("TILES_Y", tiles_y);
  Op storing = op;
  storing.epilogue =
      DefineTaps(kernel, op,
                 {.cols = channels,
                  .width = width,
                  .texture = style.textures && FitsTexture(SourceOf(op), launcher)},
                 {.cols = channels,
                  .width = width,
                  .layout = style.panels ? Reading::Layout::kPanels : Reading::Layout::kRows,
                  .panel = style.panels ? width : 0,
                  .texture = style.textures && FitsTexture(WeightsOf(op), launcher)},
                 style.dots, launcher.graph());
  kernel.Output(storing, channels, width);
  return LaunchRows(launcher, kernel,
                    {.rows = convolution.batch * z.output * tiles_y * tiles_x,
                     .cols = channels,
                     .width = width,
                     .threads = threads,
                     .work = 2 * across * down * convolution.window.taps(),
                     .rounds = z.filter * (unroll_y ? 1 : y.filter) * (unroll_x ? 1 : x.filter)});
}

Variant DepthwiseVariant() { return VariantOf<DepthwiseKernel>(); }

}  // namespace litegpu
