// Launches kernels that visit a matrix in vectors, with parts/row_grid.kernel.

#ifndef LITEGPU_COMMON_KERNELS_BASE_ROW_GRID_H_
#define LITEGPU_COMMON_KERNELS_BASE_ROW_GRID_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

inline const std::vector<int> kWidths = {1, 4, 8, 16};
// With 1, each group is one thread that takes a block of vectors.
inline const std::vector<int> kRowThreads = {1, 32, 64, 128, 256};

// The widest vector that the device likes, and that rows of `cols` fill well.
int VectorWidth(const DeviceInfo& device, int64_t cols);
// The widest up to `width` that divides `count`.
int DividingWidth(int width, int64_t count);
// The threads of a group that the device likes.
int RowThreads(const DeviceInfo& device);

struct RowGrid {
  int64_t rows;
  int64_t cols;
  int width;
  int threads;
  // About how many operations one element takes.
  int64_t work;
  // How often the kernel goes round its own loops for one vector.
  int64_t rounds = 1;
};

absl::Status LaunchRows(Launcher& launcher, KernelWriter& kernel, const RowGrid& grid);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_ROW_GRID_H_
