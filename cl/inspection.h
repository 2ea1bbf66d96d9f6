#ifndef LITEGPU_CL_INSPECTION_H_
#define LITEGPU_CL_INSPECTION_H_

#include <optional>

#include "cl/api.h"
#include "cl/command_buffer.h"
#include "common/device/device_info.h"

namespace litegpu::cl {

struct FoundDevice {
  cl_device_id id = nullptr;
  DeviceInfo info;
  // The compiler's option for the device's newest OpenCL C; empty if that is 1.2.
  const char* newest_language = "";
  std::optional<CommandBufferFunctions> command_buffers;
};

// Fails unless the device is a GPU or a CPU, and can compile OpenCL C 1.2.
absl::StatusOr<FoundDevice> Inspect(const Functions& api, cl_device_id id);

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_INSPECTION_H_
