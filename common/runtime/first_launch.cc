#include "common/runtime/first_launch.h"

#include <utility>

#include "common/base/integers.h"
#include "common/base/interrupt.h"

namespace litegpu {

absl::Status LaunchEachOnce(Device& device, std::vector<Launch> launches) {
  // PoCL compiles other code for a grid with this many threads along an axis.
  constexpr int64_t kWideGrid = 65535;
  // A single compile has no such gap to offer.
  if (launches.size() < 2) return absl::OkStatus();
  const InterruptWatch interrupt;
  for (Launch& launch : launches) {
    RETURN_IF_ERROR(interrupt.Check());
    for (size_t axis = 0; axis < launch.groups.size(); ++axis) {
      const int64_t wide = CeilDiv(kWideGrid, launch.group_size[axis]);
      launch.groups[axis] = launch.groups[axis] >= wide ? wide : 1;
    }
    launch.ends_submission = false;
    ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording,
                     device.Record({.launches = {std::move(launch)}}));
    RETURN_IF_ERROR(recording->Run());
  }
  return absl::OkStatus();
}

}  // namespace litegpu
