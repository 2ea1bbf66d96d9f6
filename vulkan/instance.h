#ifndef LITEGPU_VULKAN_INSTANCE_H_
#define LITEGPU_VULKAN_INSTANCE_H_

#include <memory>
#include <string>
#include <vector>

#include "vulkan/api.h"

namespace litegpu::vulkan {

class Instance {
 public:
  // The loader adds to `complaints` why it skips a driver. They must outlive the instance.
  static absl::StatusOr<std::unique_ptr<Instance>> Create(
      std::vector<std::string>* complaints = nullptr);
  // Wraps an application's instance, and does not destroy it.
  static absl::StatusOr<std::unique_ptr<Instance>> Borrow(VkInstance handle);

  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance handle() const { return handle_; }
  bool borrowed() const { return borrowed_; }
  const InstanceFunctions& api() const { return api_; }

 private:
  VkInstance handle_ = VK_NULL_HANDLE;
  InstanceFunctions api_;
  bool borrowed_ = false;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_INSTANCE_H_
