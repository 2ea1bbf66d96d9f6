#include <cstdint>

#include "absl/status/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/window.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct PoolKernel {
  static constexpr char kName[] = "pool";
  static Fields<PoolKernel> Space() {
    return {{"width", &PoolKernel::width, kWidths}, {"threads", &PoolKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Pool>(op); }
  static PoolKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, op.As<Pool>()->channels), .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    constexpr int64_t kMostUnrolledTaps = 9;
    const Pool& pool = *op.As<Pool>();
    const Expression& source = op.inputs.front();
    const int64_t taps = pool.window.taps();
    const int lanes = GivesPosition(pool.combine) ? 1 : width;
    KernelWriter kernel = launcher.Kernel("pool");
    kernel.DefineTypes(source.type(), lanes);
    kernel.Loop("TAP_LOOP", /*unroll=*/taps <= kMostUnrolledTaps);
    kernel.Flag("POSITIONS", GivesPosition(pool.combine));
    DefineWindow(kernel, pool.window);
    DefineCombine(kernel, pool.combine, source.type());
    kernel.Input("source", source, {.cols = pool.channels, .width = lanes});
    kernel.Output(op, pool.channels, lanes);
    return LaunchRows(launcher, kernel,
                      {.rows = pool.batch * pool.window.output_pixels(),
                       .cols = pool.channels,
                       .width = lanes,
                       .threads = threads,
                       .work = taps,
                       .rounds = taps});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant PoolVariant() { return VariantOf<PoolKernel>(); }

}  // namespace litegpu
