// For kernels that cut a long loop into splits, which run side by side.

#ifndef LITEGPU_COMMON_KERNELS_GENERAL_SPLITS_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_SPLITS_H_

#include <cstdint>
#include <vector>

#include "common/device/device_info.h"
#include "common/graph/graph.h"
#include "common/kernels/base/scratch.h"

namespace litegpu {

inline const std::vector<int> kLoopSplits = {1, 4, 16, 64, 256, 1024, 4096, 65536};

// The splits for a loop that each of `threads` would go round `rounds` times.
int LoopSplitsFor(const DeviceInfo& device, int64_t threads, int64_t rounds);

// The rounds that storing one vector takes: one that is not aligned goes lane by lane.
int64_t StoreRounds(const Op& op, int64_t cols, int width);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_SPLITS_H_
