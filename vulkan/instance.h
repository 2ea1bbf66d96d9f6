#ifndef LITEGPU_VULKAN_INSTANCE_H_
#define LITEGPU_VULKAN_INSTANCE_H_

#include <string>
#include <vector>

#include "vulkan/api.h"

namespace litegpu::vulkan {

// An instance, which it does not own, and its functions.
class Instance {
 public:
  // The one instance that litegpu creates in a process, which is never destroyed: after about 11
  // have come and gone, NVIDIA's driver numbers a subgroup's threads wrongly (quadrants, pull
  // request 465). `complaints` gets the loader's reasons for skipping drivers.
  static absl::StatusOr<Instance> Shared(std::vector<std::string>* complaints = nullptr);
  // An application's instance.
  static absl::StatusOr<Instance> Borrow(VkInstance handle);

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
