#include <cstdint>
#include <numeric>

#include "absl/status/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// The longest row along which every operand has one stride.
int64_t MapCols(const Op& op) {
  int64_t cols = op.destination.view.innermost().size;
  op.ForEachRead(
      [&](const Operand& operand) { cols = std::gcd(cols, operand.view.innermost().size); });
  return cols;
}

struct MapKernel {
  static constexpr char kName[] = "map";
  static Fields<MapKernel> Space() {
    return {{"width", &MapKernel::width, kWidths}, {"threads", &MapKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Map>(op); }
  static MapKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, MapCols(op)), .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const int64_t cols = MapCols(op);
    KernelWriter kernel = launcher.Kernel("map");
    kernel.DefineTypes(op.epilogue.type(), width);
    kernel.Output(op, cols, width);
    const int64_t rounds = LoopRounds(op.epilogue);
    return LaunchRows(launcher, kernel,
                      {.rows = op.destination.view.count() / cols,
                       .cols = cols,
                       .width = width,
                       .threads = threads,
                       .work = std::ssize(op.epilogue.terms()) + rounds,
                       .rounds = 1 + rounds + StoreRounds(op, cols, width)});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant MapVariant() { return VariantOf<MapKernel>(); }

}  // namespace litegpu
