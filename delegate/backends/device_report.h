#ifndef LITEGPU_DELEGATE_BACKENDS_DEVICE_REPORT_H_
#define LITEGPU_DELEGATE_BACKENDS_DEVICE_REPORT_H_

#include <string>

#include "common/engine/engine.h"
#include "delegate/backends/devices.h"
#include "nlohmann/json.hpp"

namespace litegpu {

using Json = nlohmann::ordered_json;

// Names come from models and drivers, and need not be valid UTF-8.
inline std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json DeviceJson(const DeviceInfo& device);
Json DispatchJson(const PlanReport::Step& step, const ReportDetail& detail);
std::string DevicesJson(const DeviceList& list);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_BACKENDS_DEVICE_REPORT_H_
