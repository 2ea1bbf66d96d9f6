#ifndef LITEGPU_DELEGATE_BACKENDS_DEVICES_H_
#define LITEGPU_DELEGATE_BACKENDS_DEVICES_H_

// Finding and opening the device that the options ask for.

#include <memory>
#include <string>
#include <vector>

#include "common/base/driver_use.h"
#include "common/device/device.h"
#include "common/options/options.h"

namespace litegpu {

// Vulkan's come first, and an index in the `device` option counts in this list.
// With `only`, the other API is not loaded.
DeviceList ListDevices(std::optional<Api> only = std::nullopt);

// The devices that the options allow, best first. If there is none, the error
// says why and what to install.
absl::StatusOr<std::vector<DeviceInfo>> RankDevices(const DeviceList& list, const Options& options);

// Lists and ranks. With the option `target`, gives that profile alone and loads no driver.
absl::StatusOr<std::vector<DeviceInfo>> RankDevices(const Options& options);

// Opens a device that was listed or ranked.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const DeviceInfo& info);

// Opens the best device that opens.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const Options& options);

// What to plan for on `device`: itself, or the GPU that the option `defaults` names, less what
// `disable` does.
DeviceInfo PlannedInfo(const DeviceInfo& device, const Options& options);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_BACKENDS_DEVICES_H_
