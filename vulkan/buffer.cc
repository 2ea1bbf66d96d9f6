#include "vulkan/buffer.h"

#include <optional>

#include "vulkan/memory_types.h"

namespace litegpu::vulkan {

absl::StatusOr<std::unique_ptr<DeviceBuffer>> DeviceBuffer::Allocate(const ContextPtr& context,
                                                                     int64_t bytes, Place place) {
  const DeviceFunctions& api = context->api();
  auto buffer = std::make_unique<DeviceBuffer>();
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = static_cast<VkDeviceSize>(bytes),
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  ASSIGN_OR_RETURN(buffer->buffer_, LITEGPU_VULKAN_CREATE(context, Buffer, info));

  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(context->device(), buffer->handle(), &needs);
  const VkPhysicalDeviceMemoryProperties& memory = context->physical().memory;
  std::optional<uint32_t> type;
  if (place == Place::kStaging) {
    type = StagingMemoryType(memory, needs.memoryTypeBits);
  } else if (context->info().unified_memory) {
    type = UnifiedMemoryType(memory, needs.memoryTypeBits);
  }
  const bool maps = type.has_value();
  if (!maps && place == Place::kDevice) type = DeviceMemoryType(memory, needs.memoryTypeBits);
  if (!type) return absl::InternalError("the device has no suitable memory type");
  buffer->context_ = context.get();
  buffer->flags_ = memory.memoryTypes[*type].propertyFlags;
  const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = *type};
  ASSIGN_OR_RETURN(buffer->memory_, Create(context, "vkAllocateMemory", api.vkAllocateMemory,
                                           api.vkFreeMemory, allocation));
  RETURN_IF_ERROR(
      Check(api.vkBindBufferMemory(context->device(), buffer->handle(), buffer->memory_.get(), 0),
            "vkBindBufferMemory"));
  if (maps) {
    RETURN_IF_ERROR(Check(api.vkMapMemory(context->device(), buffer->memory_.get(), 0,
                                          VK_WHOLE_SIZE, 0, &buffer->mapped_),
                          "vkMapMemory"));
  }
  return buffer;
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
