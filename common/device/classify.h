#ifndef LITEGPU_COMMON_DEVICE_CLASSIFY_H_
#define LITEGPU_COMMON_DEVICE_CLASSIFY_H_

#include <optional>

#include "common/device/device_info.h"

namespace litegpu {

// Completes what a driver has reported with the class, the nearest profile, the traits and the
// quirks. GPUs are recognised by data/gpu_families.json. `cores` is the driver's count, if any.
void Classify(const std::optional<int>& cores, DeviceInfo& info);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_CLASSIFY_H_
