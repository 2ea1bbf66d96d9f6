#ifndef LITEGPU_COMMON_DEVICE_PLANNING_DEVICE_H_
#define LITEGPU_COMMON_DEVICE_PLANNING_DEVICE_H_

#include <memory>

#include "common/device/device.h"

namespace litegpu {

// A device with no driver behind it. It accepts every buffer, program and recording, so that
// plans can be made and reported. Running or timing one fails, and so it gives no results.
std::unique_ptr<Device> MakePlanningDevice(const DeviceInfo& info);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_PLANNING_DEVICE_H_
