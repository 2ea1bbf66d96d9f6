#include "core/device_report.h"

#include <array>

namespace litegpu {

Json DeviceJson(const DeviceInfo& device) {
  constexpr std::array kKinds = {"software", "integrated", "discrete"};
  return {{"name", device.name},
          {"backend", Name(device.api)},
          {"driver", device.driver},
          {"kind", kKinds[static_cast<size_t>(device.kind)]},
          {"class", Name(device.device_class)},
          {"int64", device.limits.int64},
          {"largest_tensor_bytes", device.limits.binding_bytes}};
}

std::string DevicesJson(const DeviceList& list) {
  Json json = {{"devices", Json::array()}, {"problems", list.problems}};
  for (const DeviceInfo& device : list.devices) json["devices"].push_back(DeviceJson(device));
  return JsonText(json);
}

}  // namespace litegpu
