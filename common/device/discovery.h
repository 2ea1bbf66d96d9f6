#ifndef LITEGPU_COMMON_DEVICE_DISCOVERY_H_
#define LITEGPU_COMMON_DEVICE_DISCOVERY_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/device/device_info.h"

namespace litegpu {

// What a backend finds. Its `FoundDevice` has the API's handles beside an `info`.
template <typename FoundDevice>
struct DiscoveryOf {
  std::vector<FoundDevice> devices;
  std::vector<std::string> rejections;
};

// `problems` are those of drivers that offered no device at all.
template <typename FoundDevice>
DeviceList ListOf(const absl::StatusOr<DiscoveryOf<FoundDevice>>& found,
                  std::vector<std::string> problems) {
  DeviceList list{.problems = std::move(problems)};
  if (!found.ok()) {
    list.problems.emplace_back(found.status().message());
    return list;
  }
  for (const FoundDevice& device : found->devices) list.devices.push_back(device.info);
  list.problems.insert(list.problems.end(), found->rejections.begin(), found->rejections.end());
  return list;
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_DISCOVERY_H_
