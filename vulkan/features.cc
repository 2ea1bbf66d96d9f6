#include "vulkan/features.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <tuple>

#include "glslang/build_info.h"
#include "vulkan/backend.h"

// Cooperative matrices need glslang 13 and headers of its time.
#if defined(VK_KHR_cooperative_matrix) && GLSLANG_VERSION_MAJOR >= 13
#define LITEGPU_COOPERATIVE_MATRICES
#endif

namespace litegpu::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

VkPhysicalDeviceShaderFloat16Int8Features NarrowTypes(const PhysicalDevice& device) {
  return device.FeaturesOf<VkPhysicalDeviceShaderFloat16Int8Features>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
      VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
}

VkPhysicalDeviceSubgroupSizeControlFeatures SizeControl(const PhysicalDevice& device) {
  return device.FeaturesOf<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
}

bool HasNarrowStores(const PhysicalDevice& device) {
  const auto bytes = device.FeaturesOf<VkPhysicalDevice8BitStorageFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES, VK_KHR_8BIT_STORAGE_EXTENSION_NAME);
  const auto shorts = device.FeaturesOf<VkPhysicalDevice16BitStorageFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      VK_KHR_16BIT_STORAGE_EXTENSION_NAME);
  return bytes.storageBuffer8BitAccess != 0 && shorts.storageBuffer16BitAccess != 0;
}

#ifdef LITEGPU_COOPERATIVE_MATRICES
bool HasMatrices(const PhysicalDevice& device) {
  const auto matrices = device.FeaturesOf<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  const auto memory_model = device.FeaturesOf<VkPhysicalDeviceVulkanMemoryModelFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
      VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME);
  return matrices.cooperativeMatrix != 0 && memory_model.vulkanMemoryModelDeviceScope != 0;
}

std::optional<MatrixShape::Types> TypesOf(const VkCooperativeMatrixPropertiesKHR& kind,
                                          const VkPhysicalDeviceShaderFloat16Int8Features& narrow) {
  const auto is = [&](VkComponentTypeKHR factors, VkComponentTypeKHR sums) {
    return kind.AType == factors && kind.BType == factors && kind.CType == sums &&
           kind.ResultType == sums;
  };
  if (kind.scope != VK_SCOPE_SUBGROUP_KHR || kind.saturatingAccumulation != 0) return std::nullopt;
  if (narrow.shaderFloat16 != 0 && is(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR))
    return MatrixShape::Types::kHalfIntoFloat;
  if (narrow.shaderInt8 != 0 && is(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR))
    return MatrixShape::Types::kInt8IntoInt32;
  return std::nullopt;
}

std::vector<MatrixShape> MatrixShapes(const PhysicalDevice& device) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      device.api().list_cooperative_matrices);
  uint32_t count = 0;
  if (list == nullptr || !HasMatrices(device) ||
      list(device.handle(), &count, nullptr) != VK_SUCCESS)
    return {};
  std::vector<VkCooperativeMatrixPropertiesKHR> kinds(
      count, {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  if (list(device.handle(), &count, kinds.data()) != VK_SUCCESS) return {};

  const VkPhysicalDeviceShaderFloat16Int8Features narrow = NarrowTypes(device);
  std::vector<MatrixShape> shapes;
  for (const VkCooperativeMatrixPropertiesKHR& kind : kinds) {
    if (const std::optional<MatrixShape::Types> types = TypesOf(kind, narrow)) {
      shapes.push_back({.rows = static_cast<int>(kind.MSize),
                        .cols = static_cast<int>(kind.NSize),
                        .depth = static_cast<int>(kind.KSize),
                        .types = *types});
    }
  }
  std::ranges::sort(shapes, {}, [](const MatrixShape& shape) {
    return std::tuple(shape.types, -shape.rows * shape.cols * shape.depth, -shape.rows,
                      -shape.cols);
  });
  return shapes;
}
#else
std::vector<MatrixShape> MatrixShapes(const PhysicalDevice&) { return {}; }
#endif

FloatModes FloatModesOf(const PhysicalDevice& device) {
  const auto controls = device.PropertiesOf<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES,
      VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  // A mode that is not independent would have to be set for float32 too.
  constexpr auto kTied = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  return {.special_floats = controls.shaderSignedZeroInfNanPreserveFloat32 != 0,
          .special_halves = controls.shaderSignedZeroInfNanPreserveFloat16 != 0,
          .subnormal_halves = controls.shaderDenormPreserveFloat16 != 0 &&
                              controls.denormBehaviorIndependence != kTied,
          .nearest_halves = controls.shaderRoundingModeRTEFloat16 != 0 &&
                            controls.roundingModeIndependence != kTied};
}

}  // namespace

bool BuiltWithMatrices() {
#ifdef LITEGPU_COOPERATIVE_MATRICES
  return true;
#else
  return false;
#endif
}

Features DetectFeatures(const PhysicalDevice& device) {
  const auto subgroups = device.PropertiesOf<VkPhysicalDeviceSubgroupProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  const auto dot = device.FeaturesOf<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  const auto dot_speed = device.PropertiesOf<VkPhysicalDeviceShaderIntegerDotProductProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES,
      VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  Features features{
      .half_arithmetic = NarrowTypes(device).shaderFloat16 != 0,
      .integer_dot = dot.shaderIntegerDotProduct != 0,
      .fast_integer_dot = dot_speed.integerDotProduct4x8BitPackedSignedAccelerated != 0,
      .subgroup_arithmetic =
          (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
          (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0,
      .subgroup_size = static_cast<int>(subgroups.subgroupSize),
      .full_subgroups = SizeControl(device).computeFullSubgroups != 0,
      .narrow_stores = HasNarrowStores(device)};
  if (features.full_subgroups) features.matrix_shapes = MatrixShapes(device);
  return features;
}

Extras DetectExtras(const PhysicalDevice& device, const Features& features) {
  Extras extras{.float_modes = FloatModesOf(device),
                .portability_subset = device.Has(kPortabilitySubset)};
  const auto sizes = device.PropertiesOf<VkPhysicalDeviceSubgroupSizeControlProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  if (features.full_subgroups && SizeControl(device).subgroupSizeControl != 0 &&
      (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
    extras.most_threads_in_sized_subgroups =
        int64_t{sizes.maxComputeWorkgroupSubgroups} * features.subgroup_size;
  }
  return extras;
}

template <typename Struct>
Struct& FeatureChain::Add(const char* extension, VkStructureType type) {
  const auto features = std::make_shared<Struct>(Struct{.sType = type, .pNext = chain_});
  extensions_.push_back(extension);
  chain_ = structs_.emplace_back(features).get();
  return *features;
}

FeatureChain::FeatureChain(const Features& features, const Extras& extras) {
  if (extras.portability_subset) extensions_.push_back(kPortabilitySubset);
  if (extras.float_modes != FloatModes())
    extensions_.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  if (features.integer_dot) {
    Add<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
        VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
        .shaderIntegerDotProduct = VK_TRUE;
  }
  if (features.narrow_stores) {
    Add<VkPhysicalDevice8BitStorageFeatures>(
        VK_KHR_8BIT_STORAGE_EXTENSION_NAME, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES)
        .storageBuffer8BitAccess = VK_TRUE;
    Add<VkPhysicalDevice16BitStorageFeatures>(
        VK_KHR_16BIT_STORAGE_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
        .storageBuffer16BitAccess = VK_TRUE;
  }
  const bool int8 = std::ranges::count(features.matrix_shapes, MatrixShape::Types::kInt8IntoInt32,
                                       &MatrixShape::types) > 0;
  if (features.half_arithmetic || int8) {
    auto& narrow = Add<VkPhysicalDeviceShaderFloat16Int8Features>(
        VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
    narrow.shaderFloat16 = static_cast<VkBool32>(features.half_arithmetic);
    narrow.shaderInt8 = static_cast<VkBool32>(int8);
  }
  if (features.full_subgroups) {
    auto& control = Add<VkPhysicalDeviceSubgroupSizeControlFeatures>(
        VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
    control.computeFullSubgroups = VK_TRUE;
    control.subgroupSizeControl = static_cast<VkBool32>(extras.most_threads_in_sized_subgroups > 0);
  }
#ifdef LITEGPU_COOPERATIVE_MATRICES
  if (features.matrix_shapes.empty()) return;
  Add<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
      .cooperativeMatrix = VK_TRUE;
  auto& model = Add<VkPhysicalDeviceVulkanMemoryModelFeatures>(
      VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES);
  model.vulkanMemoryModel = model.vulkanMemoryModelDeviceScope = VK_TRUE;
#endif
}

}  // namespace litegpu::vulkan
