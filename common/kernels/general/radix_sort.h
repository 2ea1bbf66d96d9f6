#ifndef LITEGPU_COMMON_KERNELS_GENERAL_RADIX_SORT_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_RADIX_SORT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

// A stable sort of indices, with no atomics.
struct RadixSort {
  // Fills `sorted`, which is [count, 2], with each index and the position that it came from.
  // An index outside [0, length) becomes `length`.
  absl::Status Sort(const Expression& indices, int64_t length, const Operand& sorted,
                    Launcher& launcher) const;

  // The most bits that one pass sorts by.
  int digit_bits = 4;
  // The entries that a thread takes.
  int steps = 64;
  // The threads of a group.
  int sorters = 32;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_RADIX_SORT_H_
