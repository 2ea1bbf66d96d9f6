#include "vulkan/buffer.h"

#include <optional>

#include "vulkan/memory_types.h"

namespace litegpu::vulkan {

absl::StatusOr<std::unique_ptr<DeviceBuffer>> DeviceBuffer::Allocate(const ContextPtr& context,
                                                                     int64_t bytes, Place place) {
  const DeviceFunctions& api = context->api();
  auto buffer = std::make_unique<DeviceBuffer>();
  // Kernels write their marks to the host's memory, and read textures from the device's.
  const VkBufferUsageFlags texels = place == Place::kStaging
                                        ? VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
                                        : VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = static_cast<VkDeviceSize>(bytes),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | texels |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  ASSIGN_OR_RETURN(buffer->buffer_, LITEGPU_VULKAN_CREATE(context, Buffer, info));

  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(context->device(), buffer->handle(), &needs);
  buffer->context_ = context.get();
  RETURN_IF_ERROR(buffer->AllocateMemory(context, needs.size, needs.memoryTypeBits, place));
  RETURN_IF_ERROR(
      Check(api.vkBindBufferMemory(context->device(), buffer->handle(), buffer->memory_.get(), 0),
            "vkBindBufferMemory"));
  return buffer;
}

absl::Status DeviceBuffer::AllocateMemory(const ContextPtr& context, VkDeviceSize bytes,
                                          uint32_t allowed, Place place) {
  const DeviceFunctions& api = context->api();
  const VkPhysicalDeviceMemoryProperties& memory = context->physical().memory;
  std::optional<uint32_t> type;
  if (place == Place::kStaging) {
    type = StagingMemoryType(memory, allowed);
  } else if (context->info().unified_memory ||
             (place == Place::kTransfers && context->info().direct_inputs)) {
    type = place == Place::kTransfers ? UnifiedCachedMemoryType(memory, allowed)
                                      : UnifiedMemoryType(memory, allowed);
  }
  const bool maps = type.has_value();
  if (!maps && place != Place::kStaging) type = DeviceMemoryType(memory, allowed);
  if (!type) return absl::InternalError("the device has no suitable memory type");
  flags_ = memory.memoryTypes[*type].propertyFlags;
  const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = bytes,
                                        .memoryTypeIndex = *type};
  absl::StatusOr<Owned<VkDeviceMemory>> allocated =
      Create(context, "vkAllocateMemory", api.vkAllocateMemory, api.vkFreeMemory, allocation);
  // An integrated GPU's local heap may be a small part of the same RAM as its other heap.
  if (absl::IsResourceExhausted(allocated.status()) &&
      context->info().kind != DeviceInfo::Kind::kDiscrete &&
      AllocateMemory(context, bytes, OtherHeaps(memory, allowed, *type), place).ok())
    return absl::OkStatus();
  ASSIGN_OR_RETURN(memory_, std::move(allocated));
  if (!maps) return absl::OkStatus();
  return Check(api.vkMapMemory(context->device(), memory_.get(), 0, VK_WHOLE_SIZE, 0, &mapped_),
               "vkMapMemory");
}

absl::Status DeviceBuffer::Flush() const {
  return Synchronize(context_->api().vkFlushMappedMemoryRanges, "vkFlushMappedMemoryRanges");
}

absl::Status DeviceBuffer::Invalidate() const {
  return Synchronize(context_->api().vkInvalidateMappedMemoryRanges,
                     "vkInvalidateMappedMemoryRanges");
}

absl::Status DeviceBuffer::Synchronize(PFN_vkFlushMappedMemoryRanges function,
                                       const char* call) const {
  if ((flags_ & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0) return absl::OkStatus();
  const VkMappedMemoryRange all{.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                .memory = memory_.get(),
                                .size = VK_WHOLE_SIZE};
  return Check(function(context_->device(), 1, &all), call);
}

}  // namespace litegpu::vulkan
