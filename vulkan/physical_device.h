#ifndef LITEGPU_VULKAN_PHYSICAL_DEVICE_H_
#define LITEGPU_VULKAN_PHYSICAL_DEVICE_H_

#include <functional>
#include <set>
#include <string>

#include "vulkan/api.h"

namespace litegpu::vulkan {

// Asks a Vulkan 1.1 device about itself.
class PhysicalDevice {
 public:
  PhysicalDevice(const InstanceFunctions& api, VkPhysicalDevice handle);

  const InstanceFunctions& api() const { return api_; }
  VkPhysicalDevice handle() const { return handle_; }
  bool Has(const char* extension) const { return extensions_.contains(extension); }

  // These give zeros if the device lacks the `extension` that the struct belongs to.
  template <typename Struct>
  Struct FeaturesOf(VkStructureType type, const char* extension) const {
    Struct features{.sType = type};
    VkPhysicalDeviceFeatures2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                    .pNext = &features};
    if (Has(extension)) api_.vkGetPhysicalDeviceFeatures2(handle_, &chain);
    return features;
  }
  template <typename Struct>
  Struct PropertiesOf(VkStructureType type, const char* extension) const {
    return Has(extension) ? PropertiesOf<Struct>(type) : Struct{};
  }

  template <typename Struct>
  Struct PropertiesOf(VkStructureType type) const {
    Struct properties{.sType = type};
    VkPhysicalDeviceProperties2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                      .pNext = &properties};
    api_.vkGetPhysicalDeviceProperties2(handle_, &chain);
    return properties;
  }

 private:
  const InstanceFunctions& api_;
  VkPhysicalDevice handle_;
  std::set<std::string, std::less<>> extensions_;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_PHYSICAL_DEVICE_H_
