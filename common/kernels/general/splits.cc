#include "common/kernels/general/splits.h"

#include <cstdint>

#include "common/base/integers.h"
#include "common/codegen/access.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

int LoopSplitsFor(const DeviceInfo& device, int64_t threads, int64_t rounds) {
  // A shorter loop takes less time than the dispatch that joins its splits.
  constexpr int64_t kWorthADispatch = 64;
  // Once that dispatch is paid for, more splits cost nothing.
  constexpr int64_t kShortLoop = 16;
  for (const int splits : kLoopSplits) {
    const int64_t each = CeilDiv(rounds, splits);
    const bool brief = each <= (splits == 1 ? kWorthADispatch : kShortLoop);
    if (each <= MostRounds(device, threads * splits) &&
        (brief || !LeavesIdle(device, threads * splits)))
      return splits;
  }
  return kLoopSplits.back();
}

int64_t StoreRounds(const Op& op, int64_t cols, int width) {
  return cols % width == 0 && InPlace(op.destination, cols).Aligned(width) ? 0 : width;
}

}  // namespace litegpu
