// For kernels in which several threads along x, the slices, share each row.

#ifndef LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

inline const std::vector<int> kRowSlices = {1, 4, 8, 16, 32, 64, 128, 256};

// Threads to share a row of `vectors`, so that each has a few.
int SlicesFor(const DeviceInfo& device, int64_t vectors);
// The rows of a group that has `slices` threads on each.
int64_t GroupRows(const DeviceInfo& device, int slices);

struct RowPass {
  int64_t rows;
  int64_t cols;
  // How much of a row one group takes: all, or a whole number of steps.
  int64_t split_length;
  // How often a thread goes round the kernel's own loops.
  int64_t rounds = 0;
};

struct RowSlices {
  static RowSlices For(const DeviceInfo& device, int64_t cols);

  // Defines what parts/slices.kernel expects, and gives the rows of a group.
  int64_t Define(KernelWriter& kernel, const DeviceInfo& device) const;
  // The vectors that each slice takes of `length` elements.
  int64_t Steps(int64_t length) const { return CeilDiv(length, int64_t{slices} * width); }
  // The rounds that combining the slices' results takes.
  int64_t CombineRounds(const DeviceInfo& device) const;
  // Launches a kernel that uses normalize.kernel's sizes.
  absl::Status Launch(Launcher& launcher, KernelWriter& kernel, const RowPass& pass) const;

  int width = 1;
  int slices = 1;
  // The slices combine their results with subgroup operations.
  bool subgroups = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_ROW_SLICES_H_
