// The two variants for running sums: along rows, and down columns. Both cut a long axis into
// chunks, and start each from the running sum of the chunks' totals.

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// One dispatch over the chunks.
struct ScanPass {
  KernelWriter Kernel(Launcher& launcher, absl::string_view path, int width) const {
    const Scan& scan = *op.As<Scan>();
    KernelWriter kernel = launcher.Kernel(path);
    kernel.DefineTypes(start.type(), width);
    kernel.Flag("TOTALS", totals);
    kernel.Size("LENGTH", scan.length);
    kernel.Size("CHUNKS", chunks, SpecializeIf(chunks == 1));
    kernel.Size("EXCLUSIVE", scan.exclusive ? 1 : 0);
    kernel.Input("start", start, {.cols = scan.inner, .width = width});
    return kernel;
  }

  Op op;
  int64_t chunks;
  Expression start;
  // Only each chunk's total is stored.
  bool totals = false;
};

absl::Status ScanInChunks(const Op& op, int64_t chunk_length, Launcher& launcher,
                          absl::FunctionRef<absl::Status(const ScanPass&)> launch) {
  const Scan& scan = *op.As<Scan>();
  const int64_t chunks = CeilDiv(scan.length, chunk_length);
  const Expression zero = Expression::Literal(op.inputs.front().type(), NumberOf(0));
  if (chunks == 1) return launch({op, chunks, zero});

  const int64_t count = scan.outer * chunks * scan.inner;
  const Operand totals = launcher.Scratch(StorageOf(zero.type()), count);
  const Operand starts = launcher.Scratch(totals.type, count);
  RETURN_IF_ERROR(launch({IntoScratch(op, totals), chunks, zero, /*totals=*/true}));
  const Scan of_totals = {scan.outer, chunks, scan.inner, /*exclusive=*/true};
  RETURN_IF_ERROR(launcher.Schedule(IntoScratch(FromScratch(op, of_totals, totals), starts)));
  return launch({op, chunks, Expression::Load(starts)});
}

struct ScanRowsKernel {
  static constexpr char kName[] = "scan_rows";
  static Fields<ScanRowsKernel> Space() {
    return {{"slices", &ScanRowsKernel::slices, {16, 32, 64, 128, 256}},
            {"steps", &ScanRowsKernel::steps, {1, 4, 8, 16}}};
  }
  static bool Applies(const Op& op) { return Is<Scan>(op) && op.As<Scan>()->inner == 1; }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo&) {
    constexpr int64_t kShortestRow = 32;
    return op.As<Scan>()->length >= kShortestRow;
  }
  static ScanRowsKernel Defaults(const Op& op, const DeviceInfo& device) {
    const int64_t length = op.As<Scan>()->length;
    const int64_t most = device.limits.group_size >= 256 ? 256 : 64;
    const int64_t slices = std::clamp<int64_t>(CeilPowerOfTwo(CeilDiv(length, 4)), 32, most);
    return {.slices = static_cast<int>(slices), .steps = length <= 4 * slices ? 4 : 16};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scan& scan = *op.As<Scan>();
    return ScanInChunks(op, int64_t{slices} * steps, launcher, [&](const ScanPass& pass) {
      KernelWriter kernel = pass.Kernel(launcher, "scan_rows", 1);
      kernel.Define("STEPS", steps);
      kernel.Input("source", op.inputs.front(), {.cols = scan.length});
      kernel.Output(pass.op, pass.totals ? 1 : scan.length, 1);
      return launcher.Launch(kernel, {pass.chunks, scan.outer, 1}, {slices, 1, 1},
                             {.flops = 2 * static_cast<double>(scan.outer * scan.length),
                              .shared_bytes = ByteCount(StorageOf(pass.start.type()), slices),
                              .rounds = int64_t{2} * steps});
    });
  }

  int slices = 32;
  // The neighbours that one thread takes.
  int steps = 4;
};

struct ScanKernel {
  static constexpr char kName[] = "scan";
  static Fields<ScanKernel> Space() {
    return {{"width", &ScanKernel::width, kWidths},
            {"threads", &ScanKernel::threads, kRowThreads},
            {"steps", &ScanKernel::steps, {32, 64, 256, 2048}}};
  }
  static bool Applies(const Op& op) { return Is<Scan>(op); }
  static ScanKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Scan& scan = *op.As<Scan>();
    const int width = VectorWidth(device, scan.inner);
    const int64_t columns = scan.outer * CeilDiv(scan.inner, width);
    const int64_t rounds = scan.length * (1 + StoreRounds(op, scan.inner, width));
    // A longer sum would also gather more rounding error.
    const bool long_chunks =
        rounds <= MostRounds(device, columns) || !LeavesIdle(device, columns * (scan.length / 256));
    return {.width = width, .threads = RowThreads(device), .steps = long_chunks ? 256 : 32};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scan& scan = *op.As<Scan>();
    const int64_t rows = std::min<int64_t>(steps, scan.length);
    return ScanInChunks(op, steps, launcher, [&](const ScanPass& pass) {
      KernelWriter kernel = pass.Kernel(launcher, "scan", width);
      kernel.Size("STEPS", steps);
      kernel.Input("source", op.inputs.front(), {.cols = scan.inner, .width = width});
      kernel.Output(pass.op, scan.inner, width);
      const int64_t storing = StoreRounds(pass.op, scan.inner, width);
      return LaunchRows(launcher, kernel,
                        {.rows = scan.outer * pass.chunks,
                         .cols = scan.inner,
                         .width = width,
                         .threads = threads,
                         .work = rows,
                         .rounds = rows + (pass.totals ? 1 : rows) * storing});
    });
  }

  int width = 1;
  int threads = 32;
  // The rows of a chunk.
  int steps = 256;
};

}  // namespace

Variant ScanRowsVariant() { return VariantOf<ScanRowsKernel>(); }
Variant ScanVariant() { return VariantOf<ScanKernel>(); }

}  // namespace litegpu
