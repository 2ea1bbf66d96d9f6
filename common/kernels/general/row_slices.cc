#include "common/kernels/general/row_slices.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/row_grid.h"

namespace litegpu {

int SlicesFor(const DeviceInfo& device, int64_t rows, int64_t vectors) {
  constexpr int64_t kLongRow = 4096;
  const bool long_rows = vectors > kLongRow;
  if (HasSerialCores(device) || (HasFewThreads(device) && rows >= 8 && !long_rows)) return 1;
  const int64_t most = device.traits.fast_shared_memory || long_rows ? 256 : 64;
  const int64_t slices = std::min({CeilPowerOfTwo(vectors / 4), most, device.limits.group_size});
  return slices < 4 ? 1 : static_cast<int>(slices);
}

int64_t GroupRows(const DeviceInfo& device, int slices) {
  return HasSerialCores(device) ? 1 : std::max(64 / slices, 1);
}

RowSlices RowSlices::For(const DeviceInfo& device, int64_t rows, int64_t cols) {
  const int width = VectorWidth(device, cols);
  const int slices = SlicesFor(device, rows, cols / width);
  return {.width = width,
          .slices = slices,
          .subgroups = device.features.subgroup_arithmetic && !HasFewThreads(device) &&
                       slices >= device.features.subgroup_size};
}

int64_t RowSlices::Define(KernelWriter& kernel, const DeviceInfo& device) const {
  kernel.Define("SLICES", slices);
  kernel.needs().subgroup_arithmetic = subgroups;
  kernel.Include("parts/lanes");
  kernel.Include("parts/slices");
  return subgroups ? 1 : GroupRows(device, slices);
}

absl::Status RowSlices::LaunchWhole(Launcher& launcher, KernelWriter& kernel, const Op& op,
                                    int64_t cols) const {
  const int64_t all_rows = op.destination.view.count() / cols;
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Size("ROWS", all_rows);
  kernel.Size("COLS", cols);
  const int64_t rows = Define(kernel, launcher.device());
  kernel.Include("parts/rows");
  kernel.Output(op, cols, width);
  // Three passes, and a loop over the lanes of each vector that cannot be stored whole.
  const int64_t passes = cols % width == 0 ? 3 : 3 + width;
  return launcher.Launch(kernel, {1, CeilDiv(all_rows, rows), 1}, {slices, rows, 1},
                         {.flops = 8.0 * static_cast<double>(all_rows * cols),
                          .shared_bytes = slices * rows * 4,
                          .rounds = CeilDiv(cols, int64_t{slices} * width) * passes});
}

}  // namespace litegpu
