#ifndef LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_
#define LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_

#include <vector>

#include "common/device/device.h"

namespace litegpu {

// Makes a driver that compiles at a program's first launch do so now, one program at a time,
// so that Ctrl-C can come between them. A few groups of each launch run, on whatever its
// memory holds.
absl::Status LaunchEachOnce(Device& device, std::vector<Launch> launches);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_
