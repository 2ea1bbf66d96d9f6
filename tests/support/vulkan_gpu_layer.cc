// A Vulkan layer for a driver with one memory type, as lavapipe has; see presented_gpu.h.
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "tests/support/presented_gpu.h"

namespace litegpu {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCoherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr uint32_t kMemoryTypes = 3;

// With one driver, every instance and device has the same functions behind the layer.
struct Driver {
  std::mutex mutex;
  std::map<std::string, PFN_vkVoidFunction, std::less<>> functions;
  std::set<VkDeviceMemory> unmappable;
  std::atomic<PFN_vkGetInstanceProcAddr> find_in_instance;
  std::atomic<PFN_vkGetDeviceProcAddr> find_in_device;
};
auto& driver = *new Driver;
const auto& gpu = *new PresentedGpu("vulkan");

PFN_vkVoidFunction Behind(std::string_view name) {
  const std::lock_guard lock(driver.mutex);
  return driver.functions.find(name)->second;
}
#define BEHIND(name) reinterpret_cast<PFN_##name>(Behind(#name))

// Gives the loader's link to the next layer, and leaves that layer its own.
template <typename Info>
auto* TakeLink(const void* chain, VkStructureType type) {
  const auto as_info = [](const void* link) {
    return const_cast<Info*>(static_cast<const Info*>(link));
  };
  Info* info = as_info(chain);
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = as_info(info->pNext);
  return std::exchange(info->u.pLayerInfo, info->u.pLayerInfo->pNext);
}

VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
  const auto* link = TakeLink<VkLayerInstanceCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  driver.find_in_instance = link->pfnNextGetInstanceProcAddr;
  return reinterpret_cast<PFN_vkCreateInstance>(
      link->pfnNextGetInstanceProcAddr(nullptr, "vkCreateInstance"))(info, allocator, instance);
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
  driver.find_in_device =
      TakeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  return BEHIND(vkCreateDevice)(physical, info, allocator, device);
}

void Present(VkPhysicalDeviceProperties& properties) {
  std::snprintf(properties.deviceName, sizeof properties.deviceName, "%s", gpu.name.c_str());
  properties.vendorID = gpu.vendor;
  properties.deviceType =
      gpu.discrete ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU : VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  gpu.Lower("group_size", properties.limits.maxComputeWorkGroupInvocations);
  gpu.Lower("shared_bytes", properties.limits.maxComputeSharedMemorySize);
  gpu.Lower("binding_bytes", properties.limits.maxStorageBufferRange);
  gpu.Align(properties.limits.minStorageBufferOffsetAlignment);
}

void GetProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties* properties) {
  BEHIND(vkGetPhysicalDeviceProperties)(physical, properties);
  Present(*properties);
}

void GetProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* properties) {
  BEHIND(vkGetPhysicalDeviceProperties2)(physical, properties);
  Present(properties->properties);
}

// The first type cannot be mapped. A discrete card's others are in the host's memory.
void GetMemoryProperties(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties* memory) {
  BEHIND(vkGetPhysicalDeviceMemoryProperties)(physical, memory);
  const uint32_t host_heap = gpu.discrete ? 1 : 0;
  const VkMemoryPropertyFlags mappable = gpu.discrete ? kCoherent : kCoherent | kLocal;
  memory->memoryHeapCount = host_heap + 1;
  memory->memoryHeaps[1] = {.size = memory->memoryHeaps[0].size};
  memory->memoryTypeCount = kMemoryTypes;
  memory->memoryTypes[0] = {kLocal, 0};
  memory->memoryTypes[1] = {mappable, host_heap};
  memory->memoryTypes[2] = {mappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, host_heap};
}

void GetRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements* requirements) {
  BEHIND(vkGetBufferMemoryRequirements)(device, buffer, requirements);
  requirements->memoryTypeBits = (1U << kMemoryTypes) - 1;
}

VkResult Allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  const VkResult result = BEHIND(vkAllocateMemory)(device, &real, allocator, memory);
  if (result != VK_SUCCESS) return result;
  const std::lock_guard lock(driver.mutex);
  driver.unmappable.erase(*memory);  // A handle may be that of freed memory.
  if (info->memoryTypeIndex == 0) driver.unmappable.insert(*memory);
  return result;
}

VkResult Map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** data) {
  if (const std::lock_guard lock(driver.mutex); driver.unmappable.contains(memory))
    return VK_ERROR_MEMORY_MAP_FAILED;
  return BEHIND(vkMapMemory)(device, memory, offset, size, flags, data);
}

// lavapipe compiles a program when it first runs, which can outlast what a GPU is allowed.
VkResult WaitForFences(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                       uint64_t nanoseconds) {
  constexpr uint64_t kSlowdown = 16;
  return BEHIND(vkWaitForFences)(device, count, fences, all,
                                 std::min(nanoseconds, UINT64_MAX / kSlowdown) * kSlowdown);
}

PFN_vkVoidFunction FindInInstance(VkInstance instance, const char* name);
PFN_vkVoidFunction FindInDevice(VkDevice device, const char* name);

// The layer's function of that name, or else the one `behind` it.
PFN_vkVoidFunction Intercept(const char* name, PFN_vkVoidFunction behind) {
  const auto any = [](auto function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  static const auto& own = *new std::map<std::string_view, PFN_vkVoidFunction>{
      {"vkGetInstanceProcAddr", any(FindInInstance)},
      {"vkGetDeviceProcAddr", any(FindInDevice)},
      {"vkCreateInstance", any(CreateInstance)},
      {"vkCreateDevice", any(CreateDevice)},
      {"vkGetPhysicalDeviceProperties", any(GetProperties)},
      {"vkGetPhysicalDeviceProperties2", any(GetProperties2)},
      {"vkGetPhysicalDeviceMemoryProperties", any(GetMemoryProperties)},
      {"vkGetBufferMemoryRequirements", any(GetRequirements)},
      {"vkAllocateMemory", any(Allocate)},
      {"vkMapMemory", any(Map)},
      {"vkWaitForFences", any(WaitForFences)}};
  if (!own.contains(name)) return behind;
  const std::lock_guard lock(driver.mutex);
  if (behind != nullptr) driver.functions[name] = behind;
  return own.at(name);
}

PFN_vkVoidFunction FindInInstance(VkInstance instance, const char* name) {
  const PFN_vkGetInstanceProcAddr find = driver.find_in_instance;
  return Intercept(name, instance != nullptr && find != nullptr ? find(instance, name) : nullptr);
}

PFN_vkVoidFunction FindInDevice(VkDevice device, const char* name) {
  return Intercept(name, driver.find_in_device.load()(device, name));
}

}  // namespace
}  // namespace litegpu

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* pVersionStruct) {
  pVersionStruct->loaderLayerInterfaceVersion = 2;
  pVersionStruct->pfnGetInstanceProcAddr = litegpu::FindInInstance;
  pVersionStruct->pfnGetDeviceProcAddr = litegpu::FindInDevice;
  pVersionStruct->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
