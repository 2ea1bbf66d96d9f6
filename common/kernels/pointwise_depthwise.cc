#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/families.h"
#include "common/kernels/helpers.h"
#include "common/kernels/product.h"

namespace litegpu {
namespace {

// The ring is on a thread's stack. It has one size, so that layers share programs.
constexpr int64_t kRingBytes = 128 << 10;

Config PointwiseDepthwiseDefaults(const Op& op, const DeviceInfo& device) {
  const auto& [pointwise, depthwise] = *op.As<PointwiseDepthwise>();
  const int width = device.traits.vector_width;
  const WideTile tile = WideTile::For(device, pointwise.rows, pointwise.cols, width);
  // Bands repeat the lines between them, so there are only enough to share the work evenly.
  const int64_t panels = depthwise.batch * CeilDiv(pointwise.cols, int64_t{tile.vectors} * width);
  const int64_t cores = device.traits.cores;
  int bands = 1;
  while (bands < 16 && depthwise.window.axes[1].output >= 14 * int64_t{bands} &&
         RoundUp(panels * bands, cores) * 8 > panels * bands * 9)
    bands *= 2;
  return {{"width", width},
          {"tile_rows", tile.rows},
          {"tile_vectors", std::max(tile.vectors, 1)},
          {"bands", bands}};
}

absl::Status EmitPointwiseDepthwise(const Op& op, const Config& config, Scheduler& scheduler) {
  if (!HasWideThreads(scheduler.device())) return Unsupported("the ring needs a CPU's stack");
  const auto& [pointwise, depthwise] = *op.As<PointwiseDepthwise>();
  const auto& [z, y, x] = depthwise.window.axes;
  const int width = config.at("width");
  const int64_t panel = int64_t{config.at("tile_vectors")} * width;
  const int64_t ring = kRingBytes / (panel * 4);
  if (y.filter * x.input + config.at("tile_rows") > ring)
    return Unsupported("the lines are too long for the ring");
  const int64_t band = CeilDiv(y.output, config.at("bands"));

  KernelWriter kernel = scheduler.Kernel("pointwise_depthwise", config);
  kernel.DefineTypes(op.inputs[0].type(), width);
  kernel.Define("TILE_ROWS", config.at("tile_rows"));
  kernel.Define("TILE_VECTORS", config.at("tile_vectors"));
  kernel.Define("RING", ring);
  kernel.Size("BAND", band);
  kernel.Size("DEPTH", pointwise.depth);
  kernel.Size("COLS", pointwise.cols);
  DefineWindow(kernel, depthwise.window, /*bake_strides=*/false);
  kernel.Input("source", op.inputs[0], pointwise.depth, 1);
  kernel.Weights("weights", op.inputs[1], pointwise.cols, width, panel);
  kernel.Formula("between", op.inputs[2], pointwise.cols, width, 1);
  kernel.Weights("filter", op.inputs[3], pointwise.cols, width, panel);
  kernel.Output(op, pointwise.cols, width);
  return scheduler.Launch(
      kernel, {CeilDiv(pointwise.cols, panel), CeilDiv(y.output, band), depthwise.batch}, {1, 1, 1},
      {Flops(op)});
}

}  // namespace

Variant PointwiseDepthwiseVariant() {
  return {"pointwise_depthwise",
          {kWidths,
           {"tile_rows", {1, 4, 6, 7, 8}},
           {"tile_vectors", {1, 2, 4}},
           {"bands", {1, 2, 4, 8, 16}}},
          Is<PointwiseDepthwise>,
          [](const Op&, const DeviceInfo& device) { return HasWideThreads(device); },
          PointwiseDepthwiseDefaults,
          EmitPointwiseDepthwise};
}

}  // namespace litegpu
