#ifndef LITEGPU_VULKAN_FEATURES_H_
#define LITEGPU_VULKAN_FEATURES_H_

// The optional features that kernels use: finding them, and turning them on.

#include <memory>
#include <vector>

#include "common/device/device_info.h"
#include "vulkan/physical_device.h"
#include "vulkan/spirv.h"

namespace litegpu::vulkan {

// What the backend must know of a device beyond its Features.
struct Extras {
  FloatModes float_modes;
  // The largest group for which a pipeline can name its subgroups' size; 0 if none can.
  int64_t most_threads_in_sized_subgroups = 0;
  bool portability_subset = false;
};

Features DetectFeatures(const PhysicalDevice& device);
Extras DetectExtras(const PhysicalDevice& device, const Features& features);

// Holds what turns the features on in a new device.
class FeatureChain {
 public:
  FeatureChain(const Features& features, const Extras& extras);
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
