#ifndef LITEGPU_VULKAN_CONTEXT_H_
#define LITEGPU_VULKAN_CONTEXT_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "vulkan/backend.h"
#include "vulkan/discovery.h"

namespace litegpu::vulkan {

// A logical device and its queue, which every object of the device shares.
class Context {
 public:
  static absl::StatusOr<std::shared_ptr<Context>> Open(int ordinal, bool compute_queue);

  static absl::StatusOr<std::shared_ptr<Context>> Adopt(const GivenDevice& given);

  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const DeviceFunctions& api() const { return api_; }
  const Instance& instance() const { return instance_; }
  VkDevice device() const { return device_; }
  const FoundDevice& physical() const { return physical_; }
  const DeviceInfo& info() const { return physical_.info; }

  absl::Status Submit(VkCommandBuffer commands, VkFence fence);

  // After a wait has failed the device may still use its objects, and
  // destroying them is undefined or blocks. They are left to the process's end.
  void Abandon() { abandoned_ = true; }
  bool abandoned() const { return abandoned_; }

 private:
  Instance instance_;
  FoundDevice physical_;
  VkDevice device_ = VK_NULL_HANDLE;
  DeviceFunctions api_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  std::atomic<bool> abandoned_ = false;
};

using ContextPtr = std::shared_ptr<Context>;

// Owns an object of a device.
template <typename Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(ContextPtr context, Handle handle, Destroy destroy)
      : context_(std::move(context)), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (context_ != nullptr && !context_->abandoned())
      destroy_(context_->device(), handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  ContextPtr context_;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

template <typename Info, typename Handle>
absl::StatusOr<Owned<Handle>> Create(const ContextPtr& context, const char* call,
                                     VkResult (*create)(VkDevice, const Info*,
                                                        const VkAllocationCallbacks*, Handle*),
                                     typename Owned<Handle>::Destroy destroy, const Info& info) {
  Handle handle = VK_NULL_HANDLE;
  RETURN_IF_ERROR(Check(create(context->device(), &info, nullptr, &handle), call));
  return Owned<Handle>(context, handle, destroy);
}

// Calls vkCreate<Kind>, and owns the result.
#define LITEGPU_VULKAN_CREATE(context, Kind, info)                           \
  vulkan::Create(context, "vkCreate" #Kind, (context)->api().vkCreate##Kind, \
                 (context)->api().vkDestroy##Kind, info)

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_CONTEXT_H_
