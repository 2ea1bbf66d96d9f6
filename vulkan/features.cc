#include "vulkan/features.h"

#include <algorithm>
#include <cstdint>

#include "glslang/build_info.h"

// Cooperative matrices need glslang 13 and headers of its time.
#if defined(VK_KHR_cooperative_matrix) && GLSLANG_VERSION_MAJOR >= 13
#define LITEGPU_COOPERATIVE_MATRICES
#endif

namespace litegpu::vulkan {
namespace {

template <typename Struct>
Struct FeaturesOf(const InstanceFunctions& api, VkPhysicalDevice device, VkStructureType type) {
  Struct features{.sType = type};
  VkPhysicalDeviceFeatures2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                  .pNext = &features};
  api.vkGetPhysicalDeviceFeatures2(device, &chain);
  return features;
}

template <typename Struct>
Struct PropertiesOf(const InstanceFunctions& api, VkPhysicalDevice device, VkStructureType type) {
  Struct properties{.sType = type};
  VkPhysicalDeviceProperties2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                    .pNext = &properties};
  api.vkGetPhysicalDeviceProperties2(device, &chain);
  return properties;
}

#ifdef LITEGPU_COOPERATIVE_MATRICES
int MatrixSize(const InstanceFunctions& api, VkPhysicalDevice device) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      api.list_cooperative_matrices);
  const bool usable =
      list != nullptr && HasExtension(api, device, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) &&
      HasExtension(api, device, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME) &&
      HasExtension(api, device, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME) &&
      FeaturesOf<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
          api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
              .cooperativeMatrix != 0 &&
      FeaturesOf<VkPhysicalDeviceVulkanMemoryModelFeatures>(
          api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES)
              .vulkanMemoryModelDeviceScope != 0 &&
      FeaturesOf<VkPhysicalDeviceShaderFloat16Int8Features>(
          api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
              .shaderFloat16 != 0;
  uint32_t count = 0;
  if (!usable || list(device, &count, nullptr) != VK_SUCCESS) return 0;
  std::vector<VkCooperativeMatrixPropertiesKHR> kinds(
      count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  if (list(device, &count, kinds.data()) != VK_SUCCESS) return 0;
  uint32_t size = 0;
  for (const VkCooperativeMatrixPropertiesKHR& kind : kinds) {
    const bool square = kind.MSize == kind.NSize && kind.MSize == kind.KSize &&
                        (kind.MSize == 8 || kind.MSize == 16);
    if (square && kind.scope == VK_SCOPE_SUBGROUP_KHR &&
        kind.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && kind.BType == kind.AType &&
        kind.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && kind.ResultType == kind.CType)
      size = std::max(size, kind.MSize);
  }
  return static_cast<int>(size);
}
#endif

}  // namespace

bool HasExtension(const InstanceFunctions& api, VkPhysicalDevice device, absl::string_view name) {
  uint32_t count = 0;
  api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, extensions.data());
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties& extension) {
    return name == extension.extensionName;
  });
}

void FeatureChain::Detect(const InstanceFunctions& api, VkPhysicalDevice device, DeviceInfo& info) {
  const auto subgroups = PropertiesOf<VkPhysicalDeviceSubgroupProperties>(
      api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  info.features.subgroup_size = static_cast<int>(subgroups.subgroupSize);
  info.features.subgroup_arithmetic =
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;

  const bool dot =
      HasExtension(api, device, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
      FeaturesOf<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
          api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
              .shaderIntegerDotProduct != 0;
  info.features.integer_dot = dot;
  info.features.fast_integer_dot =
      dot &&
      PropertiesOf<VkPhysicalDeviceShaderIntegerDotProductProperties>(
          api, device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
              .integerDotProduct4x8BitPackedSignedAccelerated != 0;
#ifdef LITEGPU_COOPERATIVE_MATRICES
  // The kernel counts on subgroups of the reported size, which Intel's GPUs vary.
  constexpr uint32_t kIntel = 0x8086;
  if (const int side = MatrixSize(api, device); side > 0 && info.vendor_id != kIntel)
    info.features.matrix_shapes = {{side, side, side}};
#endif
}

template <typename Struct>
Struct& FeatureChain::Add(const char* extension, VkStructureType type) {
  const auto features = std::make_shared<Struct>(Struct{.sType = type, .pNext = chain_});
  extensions_.push_back(extension);
  chain_ = structs_.emplace_back(features).get();
  return *features;
}

FeatureChain::FeatureChain(const DeviceInfo& info) {
  if (info.features.integer_dot) {
    Add<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
        VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
        .shaderIntegerDotProduct = VK_TRUE;
  }
#ifdef LITEGPU_COOPERATIVE_MATRICES
  if (info.features.matrix_shapes.empty()) return;
  Add<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
      .cooperativeMatrix = VK_TRUE;
  Add<VkPhysicalDeviceShaderFloat16Int8Features>(
      VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
      .shaderFloat16 = VK_TRUE;
  auto& model = Add<VkPhysicalDeviceVulkanMemoryModelFeatures>(
      VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES);
  model.vulkanMemoryModel = model.vulkanMemoryModelDeviceScope = VK_TRUE;
#endif
}

}  // namespace litegpu::vulkan
