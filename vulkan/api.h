#ifndef LITEGPU_VULKAN_API_H_
#define LITEGPU_VULKAN_API_H_

// The Vulkan 1.1 functions that litegpu calls, in one table for each instance
// and device.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "common/base/status.h"

// clang-format off
#define LITEGPU_VULKAN_INSTANCE_FUNCTIONS(F) \
  F(vkCreateDevice) F(vkEnumerateDeviceExtensionProperties) \
  F(vkEnumeratePhysicalDevices) F(vkGetDeviceProcAddr) F(vkGetPhysicalDeviceFeatures2) \
  F(vkGetPhysicalDeviceMemoryProperties) F(vkGetPhysicalDeviceProperties2) \
  F(vkGetPhysicalDeviceProperties) F(vkGetPhysicalDeviceQueueFamilyProperties)
// clang-format on

// clang-format off
#define LITEGPU_VULKAN_DEVICE_FUNCTIONS(F) \
  F(vkDestroyDevice) F(vkAllocateCommandBuffers) F(vkAllocateDescriptorSets) \
  F(vkAllocateMemory) F(vkBeginCommandBuffer) F(vkBindBufferMemory) \
  F(vkCmdBindDescriptorSets) F(vkCmdBindPipeline) F(vkCmdCopyBuffer) F(vkCmdDispatch) \
  F(vkCmdPipelineBarrier) F(vkCmdPushConstants) F(vkCmdResetQueryPool) F(vkCmdWriteTimestamp) \
  F(vkCreateBuffer) F(vkCreateCommandPool) F(vkCreateComputePipelines) \
  F(vkCreateDescriptorPool) F(vkCreateDescriptorSetLayout) F(vkCreateFence) \
  F(vkCreatePipelineCache) F(vkCreatePipelineLayout) F(vkCreateQueryPool) \
  F(vkCreateShaderModule) F(vkDestroyBuffer) F(vkDestroyCommandPool) \
  F(vkDestroyDescriptorPool) F(vkDestroyDescriptorSetLayout) F(vkDestroyFence) \
  F(vkDestroyPipeline) F(vkDestroyPipelineCache) F(vkDestroyPipelineLayout) \
  F(vkDestroyQueryPool) F(vkDestroyShaderModule) F(vkEndCommandBuffer) F(vkFreeMemory) \
  F(vkGetBufferMemoryRequirements) F(vkGetDeviceQueue) F(vkGetPipelineCacheData) \
  F(vkGetQueryPoolResults) F(vkMapMemory) F(vkQueueSubmit) F(vkResetFences) \
  F(vkUpdateDescriptorSets) F(vkWaitForFences) F(vkGetFenceStatus) F(vkCmdFillBuffer) \
  F(vkCreateBufferView) F(vkDestroyBufferView) F(vkFlushMappedMemoryRanges) \
  F(vkInvalidateMappedMemoryRanges)
// clang-format on

#define LITEGPU_VULKAN_DECLARE(name) PFN_##name name = nullptr;

namespace litegpu::vulkan {

struct InstanceFunctions {
  absl::Status Load(PFN_vkGetInstanceProcAddr find, VkInstance instance);
  LITEGPU_VULKAN_INSTANCE_FUNCTIONS(LITEGPU_VULKAN_DECLARE)
  // Of an extension, so it may be null.
  PFN_vkVoidFunction list_cooperative_matrices = nullptr;
};

struct DeviceFunctions {
  absl::Status Load(PFN_vkGetDeviceProcAddr find, VkDevice device);
  LITEGPU_VULKAN_DEVICE_FUNCTIONS(LITEGPU_VULKAN_DECLARE)
};

absl::Status Check(VkResult result, const char* call);

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_API_H_
