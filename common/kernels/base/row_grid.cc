#include "common/kernels/base/row_grid.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"

namespace litegpu {

namespace {

absl::Status LaunchBlocks(Launcher& launcher, KernelWriter& kernel, const RowGrid& grid,
                          Cost cost) {
  // A block is long enough to hide the cost of starting a thread.
  constexpr int64_t kBlockWork = 1024;
  const int64_t vectors = CeilDiv(grid.cols, grid.width);
  const int64_t block = CeilDiv(kBlockWork, grid.work);
  const int64_t col_steps = CeilDiv(vectors, CeilDiv(vectors, std::max<int64_t>(block, 64)));
  const int64_t row_steps = std::max<int64_t>(block / vectors, 1);
  kernel.Size("ROW_STEPS", row_steps);
  kernel.Size("COL_STEP", col_steps * grid.width);
  cost.rounds = (grid.work + grid.width + 2) * col_steps * row_steps;
  return launcher.Launch(kernel, {CeilDiv(vectors, col_steps), CeilDiv(grid.rows, row_steps), 1},
                         {1, 1, 1}, cost);
}

}  // namespace

int VectorWidth(const DeviceInfo& device, int64_t cols) {
  // A ragged last vector costs as much as several whole ones.
  for (int width = device.traits.vector_width; width >= 4; width /= 2) {
    if (cols % width == 0 || cols >= 8 * int64_t{width}) return width;
  }
  return cols >= 3 && device.traits.unaligned_vectors ? 4 : 1;
}

int DividingWidth(int width, int64_t count) {
  while (count % width != 0) width /= 2;
  return width == 2 ? 1 : width;
}

int RowThreads(const DeviceInfo& device) {
  if (device.traits.wide_threads) return 1;
  return device.traits.fast_shared_memory ? 128 : 64;
}

absl::Status LaunchRows(Launcher& launcher, KernelWriter& kernel, const RowGrid& grid) {
  kernel.Size("ROWS", grid.rows);
  kernel.Size("COLS", grid.cols);
  const Cost cost = {
      .flops = static_cast<double>(grid.rows * grid.cols) * static_cast<double>(grid.work),
      .rounds = grid.rounds};
  kernel.Flag("ROW_BLOCKS", grid.threads == 1);
  if (grid.threads == 1) return LaunchBlocks(launcher, kernel, grid, cost);

  // The widest group that leaves few threads past the end of a row idle.
  const int64_t vectors = CeilDiv(grid.cols, grid.width);
  int64_t across = std::min<int64_t>(grid.threads, CeilPowerOfTwo(vectors));
  while (across > 2 && grid.rows > 1 && RoundUp(vectors, across) * 8 > vectors * 9) across /= 2;
  kernel.Size("ACROSS_BITS", std::countr_zero(static_cast<uint64_t>(across)));
  const int64_t down = grid.threads / across;
  return launcher.Launch(kernel, {CeilDiv(vectors, across), CeilDiv(grid.rows, down), 1},
                         {grid.threads, 1, 1}, cost);
}

}  // namespace litegpu
