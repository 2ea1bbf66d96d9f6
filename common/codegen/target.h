#ifndef LITEGPU_COMMON_CODEGEN_TARGET_H_
#define LITEGPU_COMMON_CODEGEN_TARGET_H_

#include <functional>
#include <limits>

#include "common/codegen/dispatch.h"
#include "common/device/device_info.h"

namespace litegpu {

// Whether a core runs one thread at a time, so that a thread should be long and have wide vectors.
inline bool HasSerialCores(const DeviceInfo& device) { return device.traits.threads_per_core == 1; }

// Whether a core runs so few threads at once that barriers are dear, and a few long threads fill
// it.
inline bool HasFewThreads(const DeviceInfo& device) { return device.traits.threads_per_core <= 16; }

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
