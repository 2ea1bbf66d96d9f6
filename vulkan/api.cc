#include "vulkan/api.h"

#include "common/device/device.h"

#define LITEGPU_LOAD(name)                                  \
  name = reinterpret_cast<PFN_##name>(find(handle, #name)); \
  if ((name) == nullptr) return absl::NotFoundError("the driver lacks " #name);

namespace litegpu::vulkan {

absl::Status InstanceFunctions::Load(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
  auto* const handle = instance;
  LITEGPU_VULKAN_INSTANCE_FUNCTIONS(LITEGPU_LOAD)
  list_cooperative_matrices = find(handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  return absl::OkStatus();
}

absl::Status DeviceFunctions::Load(PFN_vkGetDeviceProcAddr find, VkDevice device) {
  auto* const handle = device;
  LITEGPU_VULKAN_DEVICE_FUNCTIONS(LITEGPU_LOAD)
  return absl::OkStatus();
}

absl::Status Check(VkResult result, const char* call) {
  switch (result) {
    case VK_SUCCESS:
      return absl::OkStatus();
    case VK_TIMEOUT:
      return DeviceFailure("the device did not answer in time");
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return absl::ResourceExhaustedError(absl::StrCat(call, " ran out of memory"));
    case VK_ERROR_DEVICE_LOST:
      return DeviceFailure(absl::StrCat("the device was lost in ", call));
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return absl::NotFoundError("no driver is installed");
    default:
      return absl::InternalError(
          absl::StrCat(call, " failed with Vulkan error ", static_cast<int>(result)));
  }
}

}  // namespace litegpu::vulkan
