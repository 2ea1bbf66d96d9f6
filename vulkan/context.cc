#include "vulkan/context.h"

#include <vector>

namespace litegpu::vulkan {

absl::StatusOr<ContextPtr> Context::Open(int ordinal, bool compute_queue) {
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->instance_, Instance::Shared());
  ASSIGN_OR_RETURN(const Discovery found, FindDevices(context->instance_));
  if (ordinal >= std::ssize(found.devices))
    return absl::UnavailableError("the Vulkan device is gone");
  FoundDevice& physical = context->physical_ = found.devices[ordinal];
  physical.info.features.compute_queue &= compute_queue;
  if (!compute_queue) physical.queue_family = physical.first_queue_family;
  physical.info.compiler_settings += physical.extras.float_modes.ToString();
  const InstanceFunctions& api = context->instance_.api();

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = physical.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkPhysicalDeviceFeatures features{.shaderInt64 =
                                              physical.info.limits.int64 ? VK_TRUE : VK_FALSE};
  FeatureChain optional(physical.info.features, physical.extras);
  const std::vector<const char*>& extensions = optional.extensions();
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = optional.chain(),
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data(),
                                .pEnabledFeatures = &features};
  RETURN_IF_ERROR(Check(api.vkCreateDevice(physical.handle, &info, nullptr, &context->device_),
                        "vkCreateDevice"));
  RETURN_IF_ERROR(context->api_.Load(api.vkGetDeviceProcAddr, context->device_));
  context->api_.vkGetDeviceQueue(context->device_, physical.queue_family, 0, &context->queue_);
  return context;
}

absl::StatusOr<ContextPtr> Context::Adopt(const GivenDevice& given) {
  if (given.instance == nullptr || given.physical_device == nullptr || given.device == nullptr ||
      given.queue == nullptr)
    return Invalid("a handle of the Vulkan device is null");
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->instance_, Instance::Borrow(static_cast<VkInstance>(given.instance)));
  const InstanceFunctions& api = context->instance_.api();
  FoundDevice& physical = context->physical_;
  ASSIGN_OR_RETURN(physical, Inspect(api, static_cast<VkPhysicalDevice>(given.physical_device)));
  if (given.queue_family >= physical.timestamp_bits.size())
    return Invalid("the Vulkan device has no queue family ", given.queue_family);
  physical.queue_family = given.queue_family;
  context->device_ = static_cast<VkDevice>(given.device);
  context->queue_ = static_cast<VkQueue>(given.queue);

  // Features that the application may not have turned on stay unused.
  DeviceInfo& info = physical.info;
  info.limits.int64 = given.int64;
  info.features = {.subgroup_arithmetic = info.features.subgroup_arithmetic,
                   .subgroup_size = info.features.subgroup_size,
                   .most_texels = info.features.most_texels};
  // Float modes need no turning on from Vulkan 1.2, which also brought this function.
  if (api.vkGetDeviceProcAddr(context->device_, "vkWaitSemaphores") == nullptr)
    physical.extras.float_modes = {};
  info.compiler_settings += physical.extras.float_modes.ToString();
  RETURN_IF_ERROR(context->api_.Load(api.vkGetDeviceProcAddr, context->device_));
  return context;
}

Context::~Context() {
  if (!abandoned_ && api_.vkDestroyDevice != nullptr && !instance_.borrowed())
    api_.vkDestroyDevice(device_, nullptr);
}

absl::Status Context::Submit(VkCommandBuffer commands, VkFence fence) {
  if (abandoned_) return DeviceFailure("the device has stopped answering");
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  const std::lock_guard lock(queue_mutex_);
  return Check(api_.vkQueueSubmit(queue_, 1, &info, fence), "vkQueueSubmit");
}

}  // namespace litegpu::vulkan
