#include "common/device/device_info.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace litegpu {

absl::string_view Name(Api api) { return api == Api::kVulkan ? "vulkan" : "opencl"; }

absl::string_view Name(DeviceClass device_class) {
  constexpr std::array kNames = {"desktop", "mobile", "cpu_vector", "cpu_lanes"};
  return kNames[static_cast<size_t>(device_class)];
}

void Classify(DeviceInfo& info) {
  constexpr uint32_t kAmd = 0x1002;
  constexpr uint32_t kNvidia = 0x10de;
  constexpr uint32_t kApple = 0x106b;
  if (info.software()) {
    info.device_class = info.api == Api::kOpenCl ? DeviceClass::kCpuVector : DeviceClass::kCpuLanes;
  } else if (info.vendor_id == kAmd || info.vendor_id == kNvidia || info.vendor_id == kApple) {
    info.device_class = DeviceClass::kDesktop;
  } else {
    info.device_class = DeviceClass::kMobile;
  }
  if (absl::StrContains(info.name, "llvmpipe")) info.quirks.loop_budget = 65535;
  const bool pocl = info.device_class == DeviceClass::kCpuVector;
  info.quirks.slow_binaries = info.quirks.mixed_sines_wrong = pocl;
  info.traits.unaligned_vectors = info.traits.slow_compiles = pocl;
  info.traits.fast_shared_memory = info.device_class == DeviceClass::kDesktop;
}

std::string Describe(const DeviceInfo& info) {
  return absl::StrCat(info.name, " (", Name(info.api), ", ", info.driver, ")");
}

}  // namespace litegpu
