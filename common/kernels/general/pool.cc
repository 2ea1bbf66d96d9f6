#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/base/window.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

int64_t WindowsOf(const Pool& pool) { return pool.batch * pool.window.output_pixels(); }

struct PoolKernel {
  static constexpr char kName[] = "pool";
  static Fields<PoolKernel> Space() {
    return {{"width", &PoolKernel::width, kWidths},
            {"threads", &PoolKernel::threads, kRowThreads},
            {"splits", &PoolKernel::splits, kLoopSplits}};
  }
  static bool Applies(const Op& op) { return Is<Pool>(op); }
  static PoolKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Pool& pool = *op.As<Pool>();
    const int width = VectorWidth(device, pool.channels);
    const int64_t vectors = CeilDiv(pool.channels, GivesPosition(pool.combine) ? 1 : width);
    return {.width = width,
            .threads = RowThreads(device),
            .splits = LoopSplitsFor(device, WindowsOf(pool) * vectors, pool.window.taps())};
  }

  // One dispatch, in which `parts` threads share each window and take `taps` each.
  struct Pass {
    int64_t parts;
    int64_t taps;
    // The taps to look at, if not all.
    std::optional<Operand> candidates = std::nullopt;
  };

  absl::Status Launch(const Op& op, const Pass& pass, Launcher& launcher) const {
    constexpr int64_t kMostUnrolledTaps = 9;
    const Pool& pool = *op.As<Pool>();
    const Expression& source = op.inputs.front();
    const int lanes = GivesPosition(pool.combine) ? 1 : width;
    KernelWriter kernel = launcher.Kernel("pool");
    kernel.DefineTypes(source.type(), lanes);
    kernel.Loop("TAP_LOOP", /*unroll=*/pass.taps <= kMostUnrolledTaps);
    kernel.Flag("POSITIONS", GivesPosition(pool.combine));
    kernel.Flag("JOINS", pass.candidates.has_value());
    kernel.Define("SPLITS", pass.parts);
    kernel.Define("SPLIT_TAPS", pass.taps);
    DefineWindow(kernel, pool.window);
    DefineCombine(kernel, pool.combine, source.type());
    kernel.Input("source", source, {.cols = pool.channels, .width = lanes});
    if (pass.candidates)
      kernel.Input("candidates", Expression::Load(*pass.candidates), {.cols = pool.channels});
    kernel.Output(op, pool.channels, lanes);
    return LaunchRows(launcher, kernel,
                      {.rows = WindowsOf(pool) * pass.parts,
                       .cols = pool.channels,
                       .width = lanes,
                       .threads = threads,
                       .work = pass.taps,
                       .rounds = pass.taps + StoreRounds(op, pool.channels, lanes)});
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Pool& pool = *op.As<Pool>();
    const int64_t split_taps = CeilDiv(pool.window.taps(), splits);
    const Pass first = {.parts = CeilDiv(pool.window.taps(), split_taps), .taps = split_taps};
    if (first.parts == 1) return Launch(op, first, launcher);

    const int64_t count = WindowsOf(pool) * first.parts * pool.channels;
    if (count > kMaxElements) return Unsupported("the windows have too many parts");
    const Operand partial =
        launcher.Scratch(StorageOf(ResultType(pool, op.inputs.front().type())), count);
    RETURN_IF_ERROR(Launch(IntoScratch(op, partial), first, launcher));
    if (GivesPosition(pool.combine))
      return Launch(op, {.parts = 1, .taps = first.parts, .candidates = partial}, launcher);
    return launcher.Schedule(FromScratch(
        op, Reduce{pool.combine, WindowsOf(pool), first.parts, pool.channels}, partial));
  }

  int width = 1;
  int threads = 32;
  // How many threads share a window.
  int splits = 1;
};

}  // namespace

Variant PoolVariant() { return VariantOf<PoolKernel>(); }

}  // namespace litegpu
