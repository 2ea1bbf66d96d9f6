#ifndef LITEGPU_CL_BACKEND_H_
#define LITEGPU_CL_BACKEND_H_

#include <memory>

#include "common/device/device.h"

namespace litegpu::cl {

DeviceList ListDevices();

// `ordinal` is that of a listed device.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal);
// Uses an application's cl_context and cl_device_id.
absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(void* handle, void* device);

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_BACKEND_H_
