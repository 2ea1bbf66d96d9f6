#include "common/kernels/products/depthwise.h"
#include "absl/status/status.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/cpu/variants.h"

namespace litegpu {

namespace {

struct CpuDepthwise : DepthwiseTiling {
  static constexpr char kName[] = "cpu_depthwise";
  static Fields<CpuDepthwise> Space() {
    return {{"width", &DepthwiseTiling::width, kWidths},
            {"threads", &DepthwiseTiling::threads, kRowThreads},
            {"tile_x", &DepthwiseTiling::tile_x, kDepthwiseTileX},
            {"tile_y", &DepthwiseTiling::tile_y, kDepthwiseTileY, &DepthwiseTiling::tile_x}};
  }
  static bool Applies(const Op& op) { return IsDepthwise(op); }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return HasFewThreads(device);
  }

  static CpuDepthwise Defaults(const Op& op, const DeviceInfo& device) {
    const Convolution& convolution = *op.As<Convolution>();
    const WindowAxis& x = convolution.window.axes[2];
    CpuDepthwise defaults = {
        {.width = VectorWidth(device, convolution.out_channels), .threads = RowThreads(device)}};
    if (HasSerialCores(device)) {
      defaults.tile_x = x.output % 7 == 0 ? 7 : 4;
    } else {
      defaults.tile_x = x.stride > 1 ? 2 : 4;
      defaults.tile_y = convolution.window.taps() <= 9 ? 2 : 1;
    }
    return defaults;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    if (!HasFewThreads(launcher.device())) return Unsupported("it needs a CPU");
    const bool serial = HasSerialCores(launcher.device());
    return Launch(op, {.branches = serial, .panels = serial}, launcher);
  }
};

}  // namespace

Variant CpuDepthwiseVariant() { return VariantOf<CpuDepthwise>(); }

}  // namespace litegpu
