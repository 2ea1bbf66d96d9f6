#include "cl/discovery.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/device/shared_library.h"
#include "common/os/os.h"

namespace litegpu::cl {

namespace {

constexpr cl_uint kMostListed = 64;

absl::Status AddDevices(const Functions& api, cl_platform_id platform, Discovery& discovery) {
  std::array<cl_device_id, kMostListed> ids{};
  cl_uint count = 0;
  const cl_int code =
      api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMostListed, ids.data(), &count);
  if (code == CL_DEVICE_NOT_FOUND || (code == CL_SUCCESS && count == 0))
    return absl::NotFoundError("it finds no device");
  RETURN_IF_ERROR(Check(code, "clGetDeviceIDs"));
  for (cl_uint i = 0; i < std::min(count, kMostListed); ++i) {
    absl::StatusOr<FoundDevice> device = Inspect(api, ids[i]);
    if (device.ok()) {
      device->info.ordinal = static_cast<int>(discovery.devices.size());
      discovery.devices.push_back(*std::move(device));
    } else {
      discovery.rejections.emplace_back(device.status().message());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Discovery> FindDevices(const Functions& api) {
  // Drivers set themselves up in these calls, and not all do it safely.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  constexpr cl_int kNoPlatform = -1001;
  std::array<cl_platform_id, kMostListed> platforms{};
  cl_uint count = 0;
  const cl_int code = api.clGetPlatformIDs(kMostListed, platforms.data(), &count);
  if (code == kNoPlatform) return absl::NotFoundError("no driver is installed");
  RETURN_IF_ERROR(Check(code, "clGetPlatformIDs"));

  Discovery discovery;
  for (cl_uint i = 0; i < std::min(count, kMostListed); ++i) {
    // One broken platform must not hide the others.
    const absl::Status added = AddDevices(api, platforms[i], discovery);
    if (added.ok()) continue;
    std::array<char, 256> name{};
    api.clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, name.size() - 1, name.data(), nullptr);
    discovery.rejections.push_back(absl::StrCat("platform ", name.data(), ": ", added.message()));
  }
  return discovery;
}

std::vector<std::string> BrokenDrivers() {
  const std::filesystem::path folder = os::OpenClDriversFolder();
  if (folder.empty()) return {};
  std::vector<std::string> problems;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    std::string library;
    if (entry->path().extension() != ".icd" || !std::getline(std::ifstream(entry->path()), library))
      continue;
    absl::StripAsciiWhitespace(&library);
    if (const absl::Status opened = OpenLibrary(library.c_str()).status(); !opened.ok())
      problems.push_back(absl::StrCat(entry->path().string(), ": ", opened.message()));
  }
  std::ranges::sort(problems);
  return problems;
}

}  // namespace litegpu::cl
