#include "cl/discovery.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/device/classify.h"

namespace litegpu::cl {

namespace {

// Reads properties, and keeps the first error.
class Properties {
 public:
  Properties(const Functions& api, cl_device_id device) : api_(api), device_(device) {}

  template <typename T>
  T Get(cl_device_info name) {
    T value{};
    Read(name, sizeof(value), &value, nullptr);
    return value;
  }

  template <typename Sequence>
  Sequence GetAll(cl_device_info name) {
    size_t bytes = 0;
    Read(name, 0, nullptr, &bytes);
    Sequence values(bytes / sizeof(typename Sequence::value_type) + 1, 0);
    Read(name, bytes, values.data(), nullptr);
    return values;
  }

  std::string Text(cl_device_info name) {
    return std::string(absl::StripAsciiWhitespace(GetAll<std::string>(name).c_str()));
  }

  const absl::Status& status() const { return status_; }

 private:
  void Read(cl_device_info name, size_t bytes, void* value, size_t* needed) {
    status_.Update(
        Check(api_.clGetDeviceInfo(device_, name, bytes, value, needed), "clGetDeviceInfo"));
  }

  const Functions& api_;
  cl_device_id device_;
  absl::Status status_;
};

bool Usable(Properties& device) {
  const std::string version = device.Text(CL_DEVICE_VERSION);
  return !absl::StartsWith(version, "OpenCL 1.0") && !absl::StartsWith(version, "OpenCL 1.1") &&
         device.Get<cl_bool>(CL_DEVICE_AVAILABLE) != 0 &&
         device.Get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != 0;
}

Limits LimitsOf(Properties& device) {
  Limits limits;
  const auto item_sizes = device.GetAll<std::vector<size_t>>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  limits.group_size = static_cast<int64_t>(device.Get<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  if (item_sizes.size() > 2)
    limits.group_size = std::min<int64_t>(
        limits.group_size, static_cast<int64_t>(std::min(item_sizes[0], item_sizes[1])));
  limits.shared_bytes = static_cast<int64_t>(device.Get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  // Together within the 1024 bytes of arguments that OpenCL guarantees.
  limits.bindings = 16;
  limits.sizes = 96;
  // Offsets are passed in 32 bits.
  limits.buffer_bytes = static_cast<int64_t>(
      std::min<cl_ulong>(device.Get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), UINT32_MAX));
  limits.binding_bytes = limits.buffer_bytes;
  limits.alignment = 128;  // The widest vector.
  limits.int64 = device.Text(CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
                 absl::StrContains(device.Text(CL_DEVICE_EXTENSIONS), "cles_khr_int64");
  return limits;
}

DeviceInfo InfoOf(Properties& device) {
  DeviceInfo info;
  info.api = Api::kOpenCl;
  info.name = device.Text(CL_DEVICE_NAME);
  info.vendor_id = device.Get<cl_uint>(CL_DEVICE_VENDOR_ID);
  info.driver = device.Text(CL_DRIVER_VERSION);
  // Simulators claim every type.
  if ((device.Get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 ||
      absl::StrContains(info.name, "llvmpipe")) {
    info.kind = DeviceInfo::Kind::kSoftware;
  } else if (device.Get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0) {
    info.kind = DeviceInfo::Kind::kIntegrated;
  }
  info.traits.vector_width =
      std::clamp(static_cast<int>(device.Get<cl_uint>(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)), 4, 16);
  info.limits = LimitsOf(device);
  // The extension demands the packed form.
  info.features.integer_dot = info.features.fast_integer_dot =
      !info.software() &&
      absl::StrContains(device.Text(CL_DEVICE_EXTENSIONS), "cl_khr_integer_dot_product");
#ifdef __x86_64__
  if (info.software() && info.traits.vector_width == 8 && __builtin_cpu_supports("avx2"))
    info.features.cpu_dot = CpuDot::kAvx2;
  // PoCL names the CPU that it compiles for.
  if (info.software() && absl::StrContains(info.name, "avx512") &&
      __builtin_cpu_supports("avx512vnni"))
    info.features.cpu_dot = CpuDot::kVnni;
#endif
  Classify(static_cast<int>(device.Get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS)), info);
  if (info.software()) info.limits.groups = INT32_MAX;
  return info;
}

}  // namespace

absl::StatusOr<DeviceInfo> Inspect(const Functions& api, cl_device_id id) {
  Properties device(api, id);
  DeviceInfo info = InfoOf(device);
  const bool usable = Usable(device);
  RETURN_IF_ERROR(device.status());
  if (!usable) return Unsupported(info.name, " cannot compile OpenCL C 1.2");
  return info;
}

absl::StatusOr<std::vector<FoundDevice>> FindDevices(const Functions& api) {
  // Drivers set themselves up in these calls, and not all do it safely.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  constexpr cl_uint kMost = 64;
  constexpr cl_int kNoPlatform = -1001;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  const cl_int code = api.clGetPlatformIDs(kMost, platforms.data(), &platform_count);
  if (code == kNoPlatform) return absl::NotFoundError("no driver is installed");
  RETURN_IF_ERROR(Check(code, "clGetPlatformIDs"));

  std::vector<FoundDevice> found;
  for (cl_uint p = 0; p < std::min(platform_count, kMost); ++p) {
    std::array<cl_device_id, kMost> ids{};
    cl_uint count = 0;
    // One broken platform must not hide the others.
    if (api.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, kMost, ids.data(), &count) !=
        CL_SUCCESS)
      continue;
    for (cl_uint d = 0; d < std::min(count, kMost); ++d) {
      absl::StatusOr<DeviceInfo> info = Inspect(api, ids[d]);
      if (!info.ok()) continue;
      info->ordinal = static_cast<int>(found.size());
      found.push_back({ids[d], *info});
    }
  }
  return found;
}

}  // namespace litegpu::cl
