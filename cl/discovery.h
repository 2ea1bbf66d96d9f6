#ifndef LITEGPU_CL_DISCOVERY_H_
#define LITEGPU_CL_DISCOVERY_H_

#include <string>
#include <vector>

#include "cl/inspection.h"
#include "common/device/discovery.h"

namespace litegpu::cl {

using Discovery = DiscoveryOf<FoundDevice>;

// The devices of all platforms.
absl::StatusOr<Discovery> FindDevices(const Functions& api);

// Why each driver that is registered with the loader cannot be loaded. The loader does not tell.
std::vector<std::string> BrokenDrivers();

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_DISCOVERY_H_
