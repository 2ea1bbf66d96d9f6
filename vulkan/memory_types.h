#ifndef LITEGPU_VULKAN_MEMORY_TYPES_H_
#define LITEGPU_VULKAN_MEMORY_TYPES_H_

// Choosing among a device's types of memory. `allowed` has a bit for each type.

#include <cstdint>
#include <optional>

#include "vulkan/api.h"

namespace litegpu::vulkan {

inline constexpr uint32_t kAnyMemoryType = UINT32_MAX;

// The fastest for kernels; the host's memory if no local type is allowed.
std::optional<uint32_t> DeviceMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                         uint32_t allowed);

// One that the host can map, from the heap of the fastest: another heap is a small window.
std::optional<uint32_t> UnifiedMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed);

// The same, but one that the host caches if there is such a type. Kernels may be slower in it.
std::optional<uint32_t> UnifiedCachedMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                                uint32_t allowed);

// `allowed`, less the types that share a heap with `type`.
uint32_t OtherHeaps(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                    uint32_t type);

// The fastest for the host to read. It need not be coherent.
std::optional<uint32_t> StagingMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed);

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_MEMORY_TYPES_H_
