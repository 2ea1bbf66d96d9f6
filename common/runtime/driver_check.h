#ifndef LITEGPU_COMMON_RUNTIME_DRIVER_CHECK_H_
#define LITEGPU_COMMON_RUNTIME_DRIVER_CHECK_H_

#include <filesystem>

#include "common/base/log.h"
#include "common/device/device.h"

namespace litegpu {

// Gives `features` less those that the driver gets wrong, with one warning when that is found out.
// Fails with Cause::kDeviceFailed if it gets plain kernels wrong, or if the check loses the device.
//
// Verdicts are kept for the life of the process, and in `folder` unless that is empty. With them,
// this makes no call to the driver.
absl::StatusOr<Features> CheckDriver(Device& device, Features features,
                                     const std::filesystem::path& folder, const Logger& logger);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_DRIVER_CHECK_H_
