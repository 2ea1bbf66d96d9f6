#ifndef LITEGPU_VULKAN_DISCOVERY_H_
#define LITEGPU_VULKAN_DISCOVERY_H_

#include <cstdint>
#include <vector>

#include "common/device/device_info.h"
#include "common/device/discovery.h"
#include "vulkan/features.h"
#include "vulkan/instance.h"

namespace litegpu::vulkan {

struct FoundDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  Extras extras;
  VkPhysicalDeviceMemoryProperties memory = {};
  // The one to use, and the first that can compute, which mostly does graphics too.
  uint32_t queue_family = 0;
  uint32_t first_queue_family = 0;
  // How many of a timestamp's bits count, for each family of queues.
  std::vector<uint32_t> timestamp_bits;
  double seconds_per_tick = 0;
};

using Discovery = DiscoveryOf<FoundDevice>;

// Fails unless the device has Vulkan 1.1 and a compute queue.
absl::StatusOr<FoundDevice> Inspect(const InstanceFunctions& api, VkPhysicalDevice handle);

absl::StatusOr<Discovery> FindDevices(const Instance& instance);

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_DISCOVERY_H_
