#include "vulkan/physical_device.h"

#include <vector>

namespace litegpu::vulkan {

PhysicalDevice::PhysicalDevice(const InstanceFunctions& api, VkPhysicalDevice handle)
    : api_(api), handle_(handle) {
  uint32_t count = 0;
  api.vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  api.vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, extensions.data());
  for (const VkExtensionProperties& extension : extensions)
    extensions_.emplace(extension.extensionName);
}

}  // namespace litegpu::vulkan
