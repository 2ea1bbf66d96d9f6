#include "common/device/device_info.h"

#include "absl/strings/str_cat.h"

namespace litegpu {

absl::string_view Name(Api api) { return api == Api::kVulkan ? "vulkan" : "opencl"; }

absl::string_view Name(DeviceClass device_class) {
  constexpr std::array kNames = {"desktop", "mobile", "cpu_vector", "cpu_lanes"};
  return kNames[static_cast<size_t>(device_class)];
}

absl::string_view Name(DeviceInfo::Kind kind) {
  constexpr std::array kNames = {"software", "integrated", "discrete"};
  return kNames[static_cast<size_t>(kind)];
}

std::string Describe(const DeviceInfo& info) {
  return absl::StrCat(info.name, " (", Name(info.api), ", ", info.driver, ")");
}

std::string DriverKey(const DeviceInfo& info) {
  return absl::StrCat(Describe(info), " ", info.device_id, " ", info.compiler_settings);
}

}  // namespace litegpu
