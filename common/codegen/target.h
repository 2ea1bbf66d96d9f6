#ifndef LITEGPU_COMMON_CODEGEN_TARGET_H_
#define LITEGPU_COMMON_CODEGEN_TARGET_H_

#include <functional>
#include <limits>

#include "common/codegen/dispatch.h"
#include "common/device/device_info.h"

namespace litegpu {

// One more number goes with every launch: Launch::MarkingGroup.
inline int MostPassedSizes(const DeviceInfo& device) { return device.limits.sizes - 1; }

// What kernels are generated for.
struct Target {
  // May describe another GPU than the one that runs them.
  DeviceInfo device;
  // Weights and tensors are stored as float16 where their range allows.
  bool half_storage = false;
  // A dispatch that would take more operations is cut into parts, for the watchdog's sake.
  double most_dispatch_flops = std::numeric_limits<double>::infinity();
  // Whether the driver is known to refuse a dispatch's program. Its op gets a simpler kernel.
  std::function<bool(const Dispatch&)> refuses = nullptr;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_TARGET_H_
