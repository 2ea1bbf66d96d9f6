// For kernels in which several threads along x, the slices, share each row.

#ifndef LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

inline const std::vector<int> kRowSlices = {1, 4, 8, 16, 32, 64, 128, 256};

// Threads to share each of `rows` of `vectors`, so that each has a few.
int SlicesFor(const DeviceInfo& device, int64_t rows, int64_t vectors);
// The rows of a group that has `slices` threads on each.
int64_t GroupRows(const DeviceInfo& device, int slices);

struct RowSlices {
  static RowSlices For(const DeviceInfo& device, int64_t rows, int64_t cols);

  // Includes parts/slices.kernel, and gives the rows of a group.
  int64_t Define(KernelWriter& kernel, const DeviceInfo& device) const;
  // Launches a kernel that uses parts/rows.kernel, and so writes all that it reads.
  absl::Status LaunchWhole(Launcher& launcher, KernelWriter& kernel, const Op& op,
                           int64_t cols) const;

  int width = 1;
  int slices = 1;
  // The slices combine their results with subgroup operations.
  bool subgroups = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_
