#ifndef LITEGPU_CL_CONTEXT_H_
#define LITEGPU_CL_CONTEXT_H_

#include <utility>

#include "cl/api.h"
#include "cl/inspection.h"
#include "common/device/device.h"

namespace litegpu::cl {

// What every object of one device shares.
struct Context {
  Functions api;
  FoundDevice device;
  Owned<cl_context> handle;
};

struct DeviceBuffer : Buffer {
  DeviceBuffer(Owned<cl_mem> owned, bool maps_in_place)
      : memory(std::move(owned)), mappable(maps_in_place) {}

  Owned<cl_mem> memory;
  bool mappable;  // With no copy.
};

inline const DeviceBuffer& BufferOf(const Range& range) {
  return *static_cast<const DeviceBuffer*>(range.buffer);
}

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_CONTEXT_H_
