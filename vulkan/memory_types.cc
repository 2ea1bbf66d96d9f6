#include "vulkan/memory_types.h"

#include <initializer_list>

namespace litegpu::vulkan {

namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = kVisible | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// Drivers list their faster types first.
std::optional<uint32_t> FirstType(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                                  std::initializer_list<VkMemoryPropertyFlags> choices) {
  for (const VkMemoryPropertyFlags wanted : choices) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint32_t> DeviceMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                         uint32_t allowed) {
  return FirstType(memory, allowed, {kLocal, kCoherent});
}

std::optional<uint32_t> UnifiedMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed) {
  const std::optional<uint32_t> fastest = DeviceMemoryType(memory, allowed);
  const std::optional<uint32_t> mappable = FirstType(memory, allowed, {kLocal | kCoherent});
  if (!fastest || !mappable ||
      memory.memoryTypes[*fastest].heapIndex != memory.memoryTypes[*mappable].heapIndex)
    return std::nullopt;
  return mappable;
}

std::optional<uint32_t> UnifiedCachedMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                                uint32_t allowed) {
  const std::optional<uint32_t> unified = UnifiedMemoryType(memory, allowed);
  if (!unified) return std::nullopt;
  const uint32_t same_heap = allowed & ~OtherHeaps(memory, allowed, *unified);
  return FirstType(memory, same_heap, {kLocal | kCoherent | kCached}).value_or(*unified);
}

uint32_t OtherHeaps(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                    uint32_t type) {
  for (uint32_t other = 0; other < memory.memoryTypeCount; ++other) {
    if (memory.memoryTypes[other].heapIndex == memory.memoryTypes[type].heapIndex)
      allowed &= ~(1U << other);
  }
  return allowed;
}

std::optional<uint32_t> StagingMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed) {
  return FirstType(memory, allowed, {kCached | kCoherent, kCached, kCoherent});
}

}  // namespace litegpu::vulkan
