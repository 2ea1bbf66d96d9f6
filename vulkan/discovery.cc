#include "vulkan/discovery.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "common/device/classify.h"
#include "vulkan/memory_types.h"

namespace litegpu::vulkan {

namespace {

Limits LimitsOf(const VkPhysicalDeviceLimits& reported, VkDeviceSize allocation_bytes) {
  Limits limits;
  limits.group_size =
      std::min({reported.maxComputeWorkGroupInvocations, reported.maxComputeWorkGroupSize[0],
                reported.maxComputeWorkGroupSize[1]});
  limits.groups = std::ranges::min(reported.maxComputeWorkGroupCount);
  limits.shared_bytes = reported.maxComputeSharedMemorySize;
  limits.bindings = static_cast<int>(std::min(reported.maxPerStageDescriptorStorageBuffers, 32U));
  limits.sizes = static_cast<int>(std::min(reported.maxPushConstantsSize, 256U) / sizeof(int32_t));
  limits.buffer_bytes = static_cast<int64_t>(std::min<VkDeviceSize>(allocation_bytes, INT32_MAX));
  limits.binding_bytes = std::min<int64_t>(reported.maxStorageBufferRange, limits.buffer_bytes);
  limits.alignment = static_cast<int64_t>(std::max<VkDeviceSize>(
      {reported.minStorageBufferOffsetAlignment, reported.minTexelBufferOffsetAlignment, 64}));
  return limits;
}

// Only these vendors' extensions tell.
std::optional<int> CoresOf(const PhysicalDevice& device) {
  const auto nvidia = device.PropertiesOf<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV,
      VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  const auto amd = device.PropertiesOf<VkPhysicalDeviceShaderCoreProperties2AMD>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD,
      VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME);
  const auto arm = device.PropertiesOf<VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM,
      VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME);
  const uint32_t cores =
      std::max({nvidia.shaderSMCount, amd.activeComputeUnitCount, arm.shaderCoreCount});
  if (cores == 0) return std::nullopt;
  return static_cast<int>(cores);
}

DeviceInfo::Kind KindOf(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return DeviceInfo::Kind::kSoftware;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? DeviceInfo::Kind::kDiscrete
                                                      : DeviceInfo::Kind::kIntegrated;
}

// Some drivers offer cooperative matrices that are emulated, slower than plain kernels, or broken.
// The rules for GPUs are those that ggml and ncnn have arrived at.
bool MatricesServe(const PhysicalDevice& device, const DeviceInfo& info, VkDriverId driver) {
  constexpr uint32_t kIntel = 0x8086;
  constexpr uint32_t kQualcomm = 0x5143;
  // lavapipe 26 crashes on them with subgroups of 16.
  if (driver == VK_DRIVER_ID_MESA_LLVMPIPE && info.features.subgroup_size > 8) return false;
  // From Xe2 on, whose subgroups are at least 16 wide.
  if (info.vendor_id == kIntel) {
    return device
               .PropertiesOf<VkPhysicalDeviceSubgroupSizeControlProperties>(
                   VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES,
                   VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)
               .minSubgroupSize >= 16;
  }
  // AMD's own drivers offer them on every GPU. RDNA3 brought them, along with this instruction.
  if (driver == VK_DRIVER_ID_AMD_PROPRIETARY || driver == VK_DRIVER_ID_AMD_OPEN_SOURCE) {
    return device
               .PropertiesOf<VkPhysicalDeviceShaderIntegerDotProductProperties>(
                   VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES,
                   VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)
               .integerDotProduct4x8BitPackedMixedSignednessAccelerated != 0;
  }
  return info.vendor_id != kQualcomm;
}

DeviceInfo InfoOf(const PhysicalDevice& device, const VkPhysicalDeviceProperties& properties) {
  const auto driver = device.PropertiesOf<VkPhysicalDeviceDriverProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME);
  const auto allocation = device.PropertiesOf<VkPhysicalDeviceMaintenance3Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
  const auto ids = device.PropertiesOf<VkPhysicalDeviceIDProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
  VkPhysicalDeviceFeatures2 core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  device.api().vkGetPhysicalDeviceFeatures2(device.handle(), &core);

  DeviceInfo info;
  info.name = properties.deviceName;
  info.vendor_id = properties.vendorID;
  info.device_id = properties.deviceID;
  info.uuid.assign(std::begin(ids.deviceUUID), std::end(ids.deviceUUID));
  info.driver = driver.driverInfo[0] != '\0' ? driver.driverInfo
                                             : absl::StrCat("driver ", properties.driverVersion);
  info.kind = KindOf(properties.deviceType);
  info.limits = LimitsOf(properties.limits, allocation.maxMemoryAllocationSize);
  info.limits.int64 = core.features.shaderInt64 != 0;
  info.features = DetectFeatures(device);
  // Every device can read texels of four floats or halves from a buffer.
  info.features.most_texels =
      std::min<int64_t>(properties.limits.maxTexelBufferElements, INT32_MAX);
  Classify(CoresOf(device), info);
  constexpr int kNvk = 24;  // VK_DRIVER_ID_MESA_NVK, which older headers lack.
  info.quirks.unrolls_late = driver.driverID == VK_DRIVER_ID_MESA_V3DV ||
                             driver.driverID == VK_DRIVER_ID_MESA_PANVK ||
                             static_cast<int>(driver.driverID) == kNvk;
  info.quirks.prefers_opencl = driver.driverID == VK_DRIVER_ID_QUALCOMM_PROPRIETARY ||
                               driver.driverID == VK_DRIVER_ID_ARM_PROPRIETARY;
  if (!MatricesServe(device, info, driver.driverID)) info.features.matrix_shapes.clear();
  info.compiler_settings = absl::StrCat("version ", properties.driverVersion, ", subgroups of ",
                                        info.features.subgroup_size, ", ");
  return info;
}

}  // namespace

absl::StatusOr<FoundDevice> Inspect(const InstanceFunctions& api, VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties{};
  api.vkGetPhysicalDeviceProperties(handle, &properties);
  const absl::string_view name = properties.deviceName;
  if (properties.apiVersion < VK_API_VERSION_1_1)
    return Unsupported(name, " has only Vulkan 1.0, and litegpu needs 1.1");

  uint32_t count = 0;
  api.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.vkGetPhysicalDeviceQueueFamilyProperties(handle, &count, families.data());
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& one) {
    return (one.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end()) return Unsupported(name, " has no compute queue");
  // Tuning needs timestamps.
  const auto apart = std::ranges::find_if(families, [&](const VkQueueFamilyProperties& one) {
    return (one.queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT)) ==
               VK_QUEUE_COMPUTE_BIT &&
           (one.timestampValidBits > 0 || family->timestampValidBits == 0);
  });
  const auto chosen = apart != families.end() ? apart : family;

  const PhysicalDevice device(api, handle);
  FoundDevice found{.handle = handle,
                    .info = InfoOf(device, properties),
                    .queue_family = static_cast<uint32_t>(chosen - families.begin()),
                    .first_queue_family = static_cast<uint32_t>(family - families.begin()),
                    .seconds_per_tick = properties.limits.timestampPeriod * 1e-9};
  found.info.features.compute_queue = chosen != family;
  found.extras = DetectExtras(device, found.info.features);
  for (const VkQueueFamilyProperties& one : families)
    found.timestamp_bits.push_back(one.timestampValidBits);
  api.vkGetPhysicalDeviceMemoryProperties(handle, &found.memory);
  // A discrete card may let the host map its memory, but across a bus, which only writes cross
  // quickly.
  found.info.direct_inputs = UnifiedMemoryType(found.memory, kAnyMemoryType).has_value();
  found.info.unified_memory =
      found.info.direct_inputs && found.info.kind != DeviceInfo::Kind::kDiscrete;
  return found;
}

absl::StatusOr<Discovery> FindDevices(const Instance& instance) {
  std::array<VkPhysicalDevice, 64> handles{};
  auto count = static_cast<uint32_t>(handles.size());
  const VkResult result =
      instance.api().vkEnumeratePhysicalDevices(instance.handle(), &count, handles.data());
  // The loader's answer when no installed driver finds its hardware.
  if (result == VK_ERROR_INITIALIZATION_FAILED) return Discovery();
  RETURN_IF_ERROR(Check(result, "vkEnumeratePhysicalDevices"));
  Discovery discovery;
  for (uint32_t i = 0; i < count; ++i) {
    absl::StatusOr<FoundDevice> device = Inspect(instance.api(), handles[i]);
    if (device.ok()) {
      device->info.ordinal = static_cast<int>(discovery.devices.size());
      discovery.devices.push_back(*std::move(device));
    } else {
      discovery.rejections.emplace_back(device.status().message());
    }
  }
  return discovery;
}

}  // namespace litegpu::vulkan
