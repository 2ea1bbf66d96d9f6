#include "delegate/backends/devices.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "cl/backend.h"
#include "common/device/planning_device.h"
#include "vulkan/backend.h"

namespace litegpu {

namespace {

// On hardware Vulkan replays commands most cheaply. On a CPU, OpenCL's vectors
// are several times faster.
auto Preference(const DeviceInfo& device) {
  const bool second = device.software() || device.quirks.prefers_opencl;
  return std::tuple(device.kind, device.api == Api::kOpenCl ? 1 : second ? 0 : 2);
}

DeviceInfo WithoutDisabled(DeviceInfo device, const Options& options) {
  for (const Feature feature : options.disabled) Disable(feature, device.features);
  return device;
}

// OpenCL only tells whether memory is unified, and rusticl denies that of AMD's APUs.
void AgreeOnKind(const std::vector<DeviceInfo>& earlier, DeviceInfo& device) {
  const auto same = std::ranges::find(earlier, device.uuid, &DeviceInfo::uuid);
  if (!device.uuid.empty() && same != earlier.end() && !same->software() && !device.software())
    device.kind = same->kind;
}

std::string Advice(const DeviceList& list, const Options& options) {
  std::vector<std::string> found;
  found.reserve(list.devices.size());
  for (const DeviceInfo& device : list.devices) found.push_back(Describe(device));
  if (found.empty()) {
    return absl::StrCat("no device found (", absl::StrJoin(list.problems, "; "),
                        "). Install your GPU's driver and its loader, such as the packages "
                        "libvulkan1 and mesa-vulkan-drivers, or ocl-icd-libopencl1");
  }
  if (options.device == "gpu") {
    return absl::StrCat("no GPU found, only software devices: ", absl::StrJoin(found, ", "),
                        list.problems.empty() ? "" : "; ", absl::StrJoin(list.problems, "; "),
                        ". Install your GPU's Vulkan or OpenCL driver, or set device=any");
  }
  return absl::StrCat("no device matches device=", absl::CHexEscape(options.device),
                      options.backend ? absl::StrCat(" backend=", Name(*options.backend)) : "",
                      "; there are: ", absl::StrJoin(found, ", "));
}

}  // namespace

DeviceList ListDevices(std::optional<Api> only) {
  if (const absl::Status usable = BeginDriverUse(); !usable.ok())
    return {{}, {std::string(usable.message())}};
  DeviceList list;
  for (const Api api : {Api::kVulkan, Api::kOpenCl}) {
    if (only && api != *only) continue;
    DeviceList found = api == Api::kVulkan ? vulkan::ListDevices() : cl::ListDevices();
    if (found.devices.empty() && found.problems.empty())
      found.problems.emplace_back("no driver finds a device");
    for (DeviceInfo& device : found.devices) {
      AgreeOnKind(list.devices, device);
      list.devices.push_back(std::move(device));
    }
    for (const std::string& problem : found.problems)
      list.problems.push_back(absl::StrCat(Name(api), ": ", problem));
  }
  return list;
}

absl::StatusOr<std::vector<DeviceInfo>> RankDevices(const DeviceList& list,
                                                    const Options& options) {
  int index = -1;
  const bool by_index =
      absl::SimpleAtoi(options.device, &index) && index >= 0 && index < std::ssize(list.devices);
  const auto matches = [&](int position, const DeviceInfo& device) {
    if (options.backend && device.api != *options.backend) return false;
    if (options.device == "gpu" || options.device == "any")
      return options.device == "any" || !device.software();
    // A longer number, such as 4090, is part of a name.
    if (by_index || (index >= 0 && options.device.size() < 3)) return position == index;
    return absl::StrContains(absl::AsciiStrToLower(device.name), options.device);
  };
  std::vector<DeviceInfo> ranked;
  for (int i = 0; i < std::ssize(list.devices); ++i) {
    if (matches(i, list.devices[i])) ranked.push_back(WithoutDisabled(list.devices[i], options));
  }
  if (ranked.empty()) return absl::NotFoundError(Advice(list, options));
  std::ranges::stable_sort(ranked, std::greater(), Preference);
  return ranked;
}

absl::StatusOr<std::vector<DeviceInfo>> RankDevices(const Options& options) {
  if (options.target != nullptr)
    return std::vector{options.target->On(options.backend.value_or(Api::kVulkan))};
  RETURN_IF_ERROR(BeginDriverUse());
  // An index counts the devices of both APIs.
  int index = 0;
  return RankDevices(
      ListDevices(absl::SimpleAtoi(options.device, &index) ? std::nullopt : options.backend),
      options);
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const DeviceInfo& info) {
  if (info.planning_only) return MakePlanningDevice(info);
  RETURN_IF_ERROR(BeginDriverUse());
  absl::StatusOr<std::unique_ptr<Device>> device =
      info.api == Api::kVulkan ? vulkan::OpenDevice(info.ordinal, info.features.compute_queue)
                               : cl::OpenDevice(info.ordinal);
  RETURN_IF_ERROR(WithContext(absl::StrCat("cannot open ", Describe(info)), device.status()));
  return device;
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const Options& options) {
  ASSIGN_OR_RETURN(const std::vector<DeviceInfo> ranked, RankDevices(options));
  absl::Status first_failure;
  for (const DeviceInfo& info : ranked) {
    absl::StatusOr<std::unique_ptr<Device>> device = OpenDevice(info);
    if (device.ok()) return device;
    first_failure.Update(device.status());
  }
  return first_failure;
}

DeviceInfo PlannedInfo(const DeviceInfo& device, const Options& options) {
  return WithoutDisabled(options.imitated != nullptr ? Imitate(*options.imitated, device) : device,
                         options);
}

}  // namespace litegpu
