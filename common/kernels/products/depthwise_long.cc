// The variant for depthwise filters that are too long for one thread.

#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/window.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/products/depthwise.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"

namespace litegpu {
namespace {

struct LongDepthwise {
  static constexpr char kName[] = "depthwise_long";
  static constexpr int kThreads = 64;
  static Fields<LongDepthwise> Space() {
    return {{"width", &LongDepthwise::width, {1, 4}},
            {"slices", &LongDepthwise::slices, {2, 4, 8, 16, 32, 64}}};
  }
  static bool Applies(const Op& op) { return IsDepthwise(op); }

  // With a thread for each result, a GPU that is full loses nothing to the long loop.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    constexpr int64_t kLeastTaps = 64;
    return op.As<Convolution>()->window.taps() >= kLeastTaps &&
           LeavesIdle(device, Results(op, Defaults(op, device).width));
  }
  static LongDepthwise Defaults(const Op& op, const DeviceInfo& device) {
    constexpr int64_t kLeastRounds = 4;
    const Convolution& convolution = *op.As<Convolution>();
    LongDepthwise chosen = {.width = DividingWidth(4, convolution.out_channels), .slices = 4};
    while (chosen.slices < kThreads &&
           2 * kLeastRounds * chosen.slices <= convolution.window.taps() &&
           LeavesIdle(device, Results(op, chosen.width) * chosen.slices / 4))
      chosen.slices *= 2;
    return chosen;
  }

  // In vectors.
  static int64_t Results(const Op& op, int width) {
    const int64_t channels = op.As<Convolution>()->out_channels;
    return op.destination.view.count() / channels * CeilDiv(channels, width);
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Convolution& convolution = *op.As<Convolution>();
    const int64_t channels = convolution.out_channels;
    const Arithmetic type = SourceOf(op).type();
    KernelWriter kernel = launcher.Kernel("depthwise_long");
    kernel.DefineTypes(type, width);
    DefineWindow(kernel, convolution.window);
    kernel.Define("SLICES", slices);
    kernel.Size("VECTORS", CeilDiv(channels, width), Specialize::kAlways);
    kernel.Size("RESULTS", Results(op, width));
    kernel.Input("source", SourceOf(op), {.cols = channels, .width = width});
    kernel.Input("weights", WeightsOf(op),
                 {.cols = channels, .width = width, .layout = Reading::Layout::kRows});
    kernel.Output(op, channels, width);
    const int64_t down = kThreads / slices;
    return launcher.Launch(kernel, {1, CeilDiv(Results(op, width), down), 1}, {slices, down, 1},
                           {.flops = Flops(op),
                            .shared_bytes = ByteCount(StorageOf(type), int64_t{kThreads} * width),
                            .rounds = CeilDiv(convolution.window.taps(), slices)});
  }

  int width = 1;
  // The threads that share a result.
  int slices = 2;
};

}  // namespace

Variant LongDepthwiseVariant() { return VariantOf<LongDepthwise>(); }

}  // namespace litegpu
