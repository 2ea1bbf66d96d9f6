#ifndef LITEGPU_COMMON_DEVICE_PROFILE_H_
#define LITEGPU_COMMON_DEVICE_PROFILE_H_

// Real GPUs as data, from data/profiles/. See docs/devices.md.

#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "common/device/device_info.h"

namespace litegpu {

struct Profile {
  const DeviceInfo& On(Api api) const { return api == Api::kVulkan ? vulkan : opencl; }

  std::string name;
  DeviceInfo vulkan;
  DeviceInfo opencl;
};

// In the order of their names.
std::span<const Profile> Profiles();

// Null if there is none. "desktop" and "mobile" each name a typical one.
const Profile* FindProfile(absl::string_view name);

// What to plan for, so that `device` runs the kernels of the profile's GPU as far as it can.
DeviceInfo Imitate(const Profile& profile, const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_PROFILE_H_
