#include "common/kernels/general/row_slices.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/row_grid.h"

namespace litegpu {

int SlicesFor(const DeviceInfo& device, int64_t vectors) {
  constexpr int64_t kLongRow = 2048;
  const int64_t most = device.traits.fast_shared_memory || vectors > kLongRow ? 256 : 64;
  const int64_t slices = std::min({CeilPowerOfTwo(vectors / 4), most, device.limits.group_size});
  return slices < 4 ? 1 : static_cast<int>(slices);
}

int64_t GroupRows(const DeviceInfo& device, int slices) {
  return std::max(std::min(RowThreads(device), 64) / slices, 1);
}

RowSlices RowSlices::For(const DeviceInfo& device, int64_t cols) {
  const int width = VectorWidth(device, cols);
  const int slices = SlicesFor(device, cols / width);
  return {
      .width = width,
      .slices = slices,
      .subgroups = device.features.subgroup_arithmetic && slices >= device.features.subgroup_size};
}

int64_t RowSlices::Define(KernelWriter& kernel, const DeviceInfo& device) const {
  kernel.Define("SLICES", slices);
  kernel.needs().subgroup_arithmetic = subgroups;
  return subgroups ? 1 : GroupRows(device, slices);
}

int64_t RowSlices::CombineRounds(const DeviceInfo& device) const {
  return subgroups ? slices / std::max(device.features.subgroup_size, 1) : 0;
}

absl::Status RowSlices::Launch(Launcher& launcher, KernelWriter& kernel,
                               const RowPass& pass) const {
  const int64_t splits = CeilDiv(pass.cols, pass.split_length);
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Size("ROWS", pass.rows);
  kernel.Size("COLS", pass.cols);
  kernel.Flag("SPLIT", splits > 1);
  if (splits > 1) kernel.Size("SPLIT_LENGTH", pass.split_length);
  const int64_t rows = Define(kernel, launcher.device());
  return launcher.Launch(kernel, {splits, CeilDiv(pass.rows, rows), 1}, {slices, rows, 1},
                         {.flops = 8.0 * static_cast<double>(pass.rows * pass.cols),
                          .shared_bytes = slices * rows * 4,
                          .rounds = pass.rounds + 2 * CombineRounds(launcher.device())});
}

}  // namespace litegpu
