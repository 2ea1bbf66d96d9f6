#ifndef LITEGPU_VULKAN_FEATURES_H_
#define LITEGPU_VULKAN_FEATURES_H_

#include <memory>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/device/device_info.h"
#include "vulkan/api.h"

namespace litegpu::vulkan {

bool HasExtension(const InstanceFunctions& api, VkPhysicalDevice device, absl::string_view name);

// The optional features that kernels use: dot products, subgroups and
// cooperative matrices. An object holds what turns them on in a new device.
class FeatureChain {
 public:
  static void Detect(const InstanceFunctions& api, VkPhysicalDevice device, DeviceInfo& info);

  explicit FeatureChain(const DeviceInfo& info);
  FeatureChain(const FeatureChain&) = delete;
  FeatureChain& operator=(const FeatureChain&) = delete;

  const std::vector<const char*>& extensions() const { return extensions_; }
  void* chain() { return chain_; }

 private:
  template <typename Struct>
  Struct& Add(const char* extension, VkStructureType type);

  std::vector<const char*> extensions_;
  std::vector<std::shared_ptr<void>> structs_;
  void* chain_ = nullptr;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_FEATURES_H_
