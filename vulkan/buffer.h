#ifndef LITEGPU_VULKAN_BUFFER_H_
#define LITEGPU_VULKAN_BUFFER_H_

#include <cstddef>
#include <memory>

#include "common/device/device.h"
#include "vulkan/context.h"

namespace litegpu::vulkan {

class DeviceBuffer : public Buffer {
 public:
  // kTransfers is the device's memory too, for inputs and outputs.
  enum class Place { kDevice, kTransfers, kStaging };

  static absl::StatusOr<std::unique_ptr<DeviceBuffer>> Allocate(const ContextPtr& context,
                                                                int64_t bytes, Place place);

  static std::unique_ptr<DeviceBuffer> Borrow(VkBuffer handle) {
    auto buffer = std::make_unique<DeviceBuffer>();
    buffer->buffer_ = {nullptr, handle, nullptr};
    return buffer;
  }

  VkBuffer handle() const { return buffer_.get(); }
  // Null unless the buffer is for staging, or the device has unified memory.
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }
  // The host reads other memory very slowly.
  bool cached() const { return (flags_ & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0; }
  // For a mapped buffer: after the host has written, and before it reads.
  absl::Status Flush() const;
  absl::Status Invalidate() const;

 private:
  // Of one of the `allowed` types, from the first heap that has room.
  absl::Status AllocateMemory(const ContextPtr& context, VkDeviceSize bytes, uint32_t allowed,
                              Place place);
  // Calls one of the two functions for caches, if the memory needs it.
  absl::Status Synchronize(PFN_vkFlushMappedMemoryRanges function, const char* call) const;

  const Context* context_ = nullptr;
  VkMemoryPropertyFlags flags_ = 0;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  void* mapped_ = nullptr;
};

inline const DeviceBuffer& BufferOf(const Range& range) {
  return *static_cast<const DeviceBuffer*>(range.buffer);
}

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_BUFFER_H_
