#ifndef LITEGPU_VULKAN_BACKEND_H_
#define LITEGPU_VULKAN_BACKEND_H_

#include <memory>

#include "common/device/device.h"

namespace litegpu::vulkan {

DeviceList ListDevices();

// Whether this build's glslang can compile kernels for tensor cores.
bool BuiltWithMatrices();

// `ordinal` is that of a listed device. Without `compute_queue`, that feature stays unused.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal, bool compute_queue = true);

// An application's handles; see litegpu_vulkan_device.
struct GivenDevice {
  void* instance;
  void* physical_device;
  void* device;
  void* queue;
  uint32_t queue_family;
  bool int64;
};
absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(const GivenDevice& given);

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_BACKEND_H_
