#include "vulkan/instance.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "common/device/classify.h"
#include "common/device/shared_library.h"
#include "vulkan/features.h"

namespace litegpu::vulkan {

namespace {

Limits LimitsOf(const VkPhysicalDeviceLimits& reported, VkDeviceSize allocation_bytes) {
  Limits limits;
  limits.group_size =
      std::min({reported.maxComputeWorkGroupInvocations, reported.maxComputeWorkGroupSize[0],
                reported.maxComputeWorkGroupSize[1]});
  limits.groups = std::ranges::min(reported.maxComputeWorkGroupCount);
  limits.shared_bytes = reported.maxComputeSharedMemorySize;
  limits.bindings = static_cast<int>(std::min(reported.maxPerStageDescriptorStorageBuffers, 16U));
  limits.sizes = static_cast<int>(std::min(reported.maxPushConstantsSize, 256U) / sizeof(int32_t));
  limits.buffer_bytes = static_cast<int64_t>(std::min<VkDeviceSize>(allocation_bytes, INT32_MAX));
  limits.binding_bytes = std::min<int64_t>(reported.maxStorageBufferRange, limits.buffer_bytes);
  limits.alignment =
      static_cast<int64_t>(std::max<VkDeviceSize>(reported.minStorageBufferOffsetAlignment, 64));
  return limits;
}

std::optional<FoundDevice> Inspect(const InstanceFunctions& api, VkPhysicalDevice device) {
  VkPhysicalDeviceDriverProperties driver{.sType =
                                              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties allocation{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  if (HasExtension(api, device, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME))
    allocation.pNext = &driver;
  VkPhysicalDeviceProperties2 chain{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                    .pNext = &allocation};
  api.vkGetPhysicalDeviceProperties2(device, &chain);
  const VkPhysicalDeviceProperties& properties = chain.properties;
  if (properties.apiVersion < VK_API_VERSION_1_1) return std::nullopt;

  uint32_t count = 0;
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& one) {
    return (one.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end()) return std::nullopt;

  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  api.vkGetPhysicalDeviceFeatures2(device, &features);

  DeviceInfo info;
  info.name = properties.deviceName;
  info.vendor_id = properties.vendorID;
  info.driver = driver.driverInfo[0] != '\0' ? driver.driverInfo
                                             : absl::StrCat("driver ", properties.driverVersion);
  if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    info.kind = DeviceInfo::Kind::kIntegrated;
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) info.kind = DeviceInfo::Kind::kSoftware;
  info.limits = LimitsOf(properties.limits, allocation.maxMemoryAllocationSize);
  info.limits.int64 = features.features.shaderInt64 != 0;
  FeatureChain::Detect(api, device, info);
  Classify(std::nullopt, info);
  return FoundDevice{device, info, static_cast<uint32_t>(family - families.begin()),
                     family->timestampValidBits > 0 ? properties.limits.timestampPeriod * 1e-9 : 0,
                     HasExtension(api, device, "VK_KHR_portability_subset")};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Instance>> Instance::Create(VkInstance borrowed) {
  ASSIGN_OR_RETURN(void* const library, OpenLibrary("libvulkan.so.1"));
  ASSIGN_OR_RETURN(void* const symbol, FindSymbol(library, "vkGetInstanceProcAddr"));
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(symbol);
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (create == nullptr) return absl::NotFoundError("the loader lacks vkCreateInstance");

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "litegpu",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  auto instance = std::make_unique<Instance>();
  instance->handle_ = borrowed;
  instance->borrowed_ = borrowed != VK_NULL_HANDLE;
  if (!instance->borrowed_)
    RETURN_IF_ERROR(Check(create(&info, nullptr, &instance->handle_), "vkCreateInstance"));
  RETURN_IF_ERROR(instance->api_.Load(find, instance->handle_));
  return instance;
}

Instance::~Instance() {
  if (api_.vkDestroyInstance != nullptr && !borrowed_) api_.vkDestroyInstance(handle_, nullptr);
}

absl::StatusOr<std::vector<FoundDevice>> Instance::FindDevices() const {
  std::array<VkPhysicalDevice, 64> handles{};
  auto count = static_cast<uint32_t>(handles.size());
  const VkResult result = api_.vkEnumeratePhysicalDevices(handle_, &count, handles.data());
  // The loader's answer when no installed driver finds its hardware.
  if (result == VK_ERROR_INITIALIZATION_FAILED) return std::vector<FoundDevice>();
  RETURN_IF_ERROR(Check(result, "vkEnumeratePhysicalDevices"));
  std::vector<FoundDevice> found;
  for (uint32_t i = 0; i < count; ++i) {
    if (std::optional<FoundDevice> device = Inspect(api_, handles[i])) {
      device->info.ordinal = static_cast<int>(found.size());
      found.push_back(*device);
    }
  }
  return found;
}

}  // namespace litegpu::vulkan
