#include <algorithm>

#include "common/base/integers.h"
#include "common/kernels/families.h"
#include "common/kernels/helpers.h"

namespace litegpu {

namespace {

// Past these, a filter's loops stay rolled, and a tile has one pixel along them.
constexpr int64_t kMostUnrolledTaps = 49;
constexpr int64_t kMostUnrolledLine = 16;
// A larger patch can take over a minute to compile on lavapipe 22.
constexpr int64_t kMostPatchPixels = 36;

bool DepthwiseApplies(const Op& op) {
  const auto* convolution = op.As<Convolution>();
  return convolution != nullptr && convolution->groups == convolution->in_channels &&
         convolution->groups == convolution->out_channels;
}

Config DepthwiseDefaults(const Op& op, const DeviceInfo& device) {
  const Convolution& convolution = *op.As<Convolution>();
  Config config = RowDefaults(device, convolution.out_channels);
  const bool strided = convolution.window.axes[2].stride > 1;
  const bool small = convolution.window.taps() <= 9;
  if (HasWideThreads(device)) {
    config["tile_x"] = convolution.window.axes[2].output % 7 == 0 ? 7 : 4;
    config["tile_y"] = 1;
  } else if (IsCpu(device)) {
    config["tile_x"] = strided ? 2 : 4;
    config["tile_y"] = small ? 2 : 1;
  } else {
    // A large GPU needs the threads more than the saved loads.
    const bool plenty = op.destination.view.count() / 16 >= 512 * int64_t{device.traits.cores};
    config["tile_x"] = 2;
    config["tile_y"] = plenty && small && !strided ? 2 : 1;
  }
  return config;
}

absl::Status EmitDepthwise(const Op& op, const Config& config, Scheduler& scheduler) {
  const Convolution& convolution = *op.As<Convolution>();
  const auto& [z, y, x] = convolution.window.axes;
  const bool unroll_x = x.filter <= kMostUnrolledLine;
  const bool may_unroll_y = unroll_x && x.filter * y.filter <= kMostUnrolledTaps;
  // A tile pays only where neighbouring windows overlap.
  const auto tile = [](const WindowAxis& axis, bool unrolled, int64_t wanted) {
    return unrolled && axis.dilation == 1 && axis.stride < axis.filter && axis.output > 1 ? wanted
                                                                                          : 1;
  };
  const int64_t tile_x = tile(x, unroll_x, config.at("tile_x"));
  const auto patch = [](const WindowAxis& axis, int64_t pixels) {
    return (pixels - 1) * axis.stride + axis.filter;
  };
  int64_t tile_y = tile(y, may_unroll_y, config.at("tile_y"));
  while (tile_y > 1 && patch(x, tile_x) * patch(y, tile_y) > kMostPatchPixels) tile_y /= 2;
  const bool unroll_y = may_unroll_y && (tile_y > 1 || !IsCpu(scheduler.device()));
  const int64_t tiles_x = CeilDiv(x.output, tile_x);
  const int64_t tiles_y = CeilDiv(y.output, tile_y);
  const int64_t channels = convolution.out_channels;
  const int width = config.at("width");

  KernelWriter kernel = scheduler.Kernel("depthwise", config);
  kernel.DefineTypes(op.inputs[0].type(), width);
  DefineWindow(kernel, convolution.window, /*bake_strides=*/true);
  kernel.Define("TILE_X", tile_x);
  kernel.Define("TILE_Y", tile_y);
  kernel.Define("X_LOOP", unroll_x ? "UNROLL" : "NO_UNROLL");
  kernel.Define("Y_LOOP", unroll_y ? "UNROLL" : "NO_UNROLL");
  kernel.Define("SKIP_LINES", !unroll_y && HasWideThreads(scheduler.device()) ? 1 : 0);
  kernel.Size("TILES_X", tiles_x);
  kernel.Size("TILES_Y", tiles_y);
  kernel.Input("source", op.inputs[0], channels, width);
  kernel.Weights("weights", op.inputs[1], channels, width,
                 HasWideThreads(scheduler.device()) ? width : RoundUp(channels, width));
  kernel.Output(op, channels, width);
  return LaunchRows(scheduler, kernel, config, convolution.batch * z.output * tiles_y * tiles_x,
                    channels, width, 2 * tile_x * tile_y * convolution.window.taps());
}

}  // namespace

Variant DepthwiseVariant() {
  return {"depthwise",       {kWidths, kThreads, {"tile_x", {1, 2, 4, 7}}, {"tile_y", {1, 2, 4}}},
          DepthwiseApplies,  AlwaysSuits,
          DepthwiseDefaults, EmitDepthwise};
}

}  // namespace litegpu
