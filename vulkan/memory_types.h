#ifndef LITEGPU_VULKAN_MEMORY_TYPES_H_
#define LITEGPU_VULKAN_MEMORY_TYPES_H_

// Choosing among a device's types of memory. `allowed` has a bit for each type.

#include <cstdint>
#include <optional>

#include "vulkan/api.h"

namespace litegpu::vulkan {

inline constexpr uint32_t kAnyMemoryType = UINT32_MAX;

// The fastest for kernels.
std::optional<uint32_t> DeviceMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                         uint32_t allowed);

// One that the host can map, from the heap of the fastest: another heap is a small window.
std::optional<uint32_t> UnifiedMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed);

// The fastest for the host to read. It need not be coherent.
std::optional<uint32_t> StagingMemoryType(const VkPhysicalDeviceMemoryProperties& memory,
                                          uint32_t allowed);

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_MEMORY_TYPES_H_
