#include "cl/inspection.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "cl/properties.h"
#include "common/device/classify.h"

namespace litegpu::cl {

namespace {

// Properties of extensions and of OpenCL 3.0, which the headers for 1.2 need not name.
constexpr cl_device_info kExtensionVersions = 0x1060;
constexpr cl_device_info kUuid = 0x106A;
constexpr cl_device_info kLanguageFeatures = 0x106F;
constexpr cl_device_info kPackedDotAcceleration = 0x1075;
constexpr cl_device_info kRequiredQueueProperties = 0x12AA;
constexpr cl_device_info kNvidiaWarpSize = 0x4003;
constexpr cl_device_info kAmdWavefrontWidth = 0x4043;
constexpr cl_device_info kIntelDeviceId = 0x4251;
constexpr cl_device_info kIntelUnitsPerSubslice = 0x4254;
constexpr const char* kAmdQueries = "cl_amd_device_attribute_query";
constexpr const char* kIntelQueries = "cl_intel_device_attribute_query";

struct NameAndVersion {
  cl_uint version;
  std::array<char, 64> name;
};

struct DotAcceleration {
  cl_bool of_signed;
  std::array<cl_bool, 5> of_others;
};

bool IsOpenCl3(Properties& device) { return device.Text(CL_DEVICE_VERSION) >= "OpenCL 3"; }

// OpenCL 3.0 devices report OpenCL C 1.2 unless they have all of 2.0.
const char* NewestLanguage(Properties& device) {
  if (IsOpenCl3(device)) return "-cl-std=CL3.0";
  return device.Text(CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 2" ? "-cl-std=CL2.0" : "";
}

absl::Status CheckUsable(Properties& device, absl::string_view name) {
  const std::string version = device.Text(CL_DEVICE_VERSION);
  if (version < "OpenCL 1.2")
    return Unsupported(name, " has only ", version, ", and litegpu needs 1.2");
  if ((device.Get<cl_device_type>(CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == 0)
    return Unsupported(name, " is neither a GPU nor a CPU");
  if (device.Get<cl_bool>(CL_DEVICE_AVAILABLE) == 0) return Unsupported(name, " is not available");
  if (device.Get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == 0)
    return Unsupported(name, " has no compiler");
  return absl::OkStatus();
}

Limits LimitsOf(Properties& device) {
  Limits limits;
  const auto item_sizes = device.GetAll<size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  limits.group_size = static_cast<int64_t>(device.Get<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  if (item_sizes.size() >= 2)
    limits.group_size = std::min<int64_t>(
        limits.group_size, static_cast<int64_t>(std::min(item_sizes[0], item_sizes[1])));
  limits.shared_bytes = static_cast<int64_t>(device.Get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  // Together within the 1024 bytes of arguments that OpenCL guarantees.
  limits.bindings = 32;
  limits.sizes = 96;
  // Offsets are passed in 32 bits.
  limits.buffer_bytes = static_cast<int64_t>(
      std::min<cl_ulong>(device.Get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), UINT32_MAX));
  limits.binding_bytes = limits.buffer_bytes;
  // The widest vector, and where the sub-buffer under a texture may start.
  limits.alignment = std::max<int64_t>(128, device.Get<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);
  limits.int64 = device.Text(CL_DEVICE_PROFILE) == "FULL_PROFILE" || device.Has("cles_khr_int64");
  return limits;
}

bool HasSubgroups(Properties& device) {
  if (device.Has("cl_intel_subgroups")) return true;
  if (device.Has("cl_khr_subgroups")) return *NewestLanguage(device) != '\0';
  return IsOpenCl3(device) &&
         std::ranges::any_of(
             device.GetAll<NameAndVersion>(kLanguageFeatures), [](const NameAndVersion& feature) {
               return absl::string_view(feature.name.data()) == "__opencl_c_subgroups";
             });
}

// Of the host's own CPU, for a driver that compiles for it.
CpuDot CpuDotOf([[maybe_unused]] const DeviceInfo& info) {
#ifdef __x86_64__
  // PoCL names the CPU that it compiles for.
  if (absl::StrContains(info.name, "avx512") && __builtin_cpu_supports("avx512vnni"))
    return CpuDot::kVnni;
  if (info.traits.vector_width == 8 && __builtin_cpu_supports("avx2")) return CpuDot::kAvx2;
#endif
  return CpuDot::kNone;
}

Features FeaturesOf(Properties& device, const DeviceInfo& info) {
  constexpr const char* kDot = "cl_khr_integer_dot_product";
  Features features;
  features.half_arithmetic = device.Has("cl_khr_fp16");
  // The extension demands the packed form. Its first version does not tell the speed.
  features.integer_dot = device.Has(kDot) || device.Has("cl_arm_integer_dot_product_int8") ||
                         device.Has("cl_qcom_dot_product8");
  const auto speed = device.Find<DotAcceleration>(kDot, kPackedDotAcceleration);
  features.fast_integer_dot =
      features.integer_dot && !info.software() && (!speed || speed->of_signed != 0);
  if (info.software()) features.cpu_dot = CpuDotOf(info);
  features.subgroup_arithmetic = HasSubgroups(device);
  features.subgroup_size = static_cast<int>(
      device.Find<cl_uint>("cl_nv_device_attribute_query", kNvidiaWarpSize)
          .value_or(device.Find<cl_uint>(kAmdQueries, kAmdWavefrontWidth).value_or(0)));
  // A device with images must read those of four floats or halves.
  if (device.Get<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != 0) {
    features.most_texels = static_cast<int64_t>(
        std::min<size_t>(device.Get<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), INT32_MAX));
  }
  return features;
}

// What a driver calls a compute unit is not always what runs a group.
int CoresOf(Properties& device, const DeviceInfo& info) {
  const auto units = static_cast<int>(device.Get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS));
  if (info.software()) return units;
  // Intel counts execution units, of which older GPUs have eight to a subslice.
  if (device.Has("cl_intel_subgroups")) {
    const cl_uint each = device.Find<cl_uint>(kIntelQueries, kIntelUnitsPerSubslice).value_or(8);
    return units / std::max(static_cast<int>(each), 1);
  }
  // On RDNA, whose wavefronts are 32 wide, AMD's runtime counts pairs of compute units.
  return device.Find<cl_uint>(kAmdQueries, kAmdWavefrontWidth) == 32U ? 2 * units : units;
}

// The extension is provisional, so a version that we have not read may change any function.
bool HasKnownCommandBuffers(Properties& device) {
  constexpr const char* kName = "cl_khr_command_buffer";
  constexpr cl_uint kOldest = 9 << 12;  // 0.9.0
  constexpr cl_uint kNewest = kOldest + 8;
  // Our queues have no properties.
  if (device.Find<cl_bitfield>(kName, kRequiredQueueProperties) != 0U ||
      !(IsOpenCl3(device) || device.Has("cl_khr_extended_versioning")))
    return false;
  return std::ranges::any_of(device.GetAll<NameAndVersion>(kExtensionVersions),
                             [](const NameAndVersion& extension) {
                               return absl::string_view(extension.name.data()) == kName &&
                                      extension.version >= kOldest && extension.version <= kNewest;
                             });
}

// Qualcomm's older drivers give the model only at the end of the version.
std::string NameOf(Properties& device) {
  constexpr std::string_view kAdreno = "Adreno(TM)";
  std::string name = device.Text(CL_DEVICE_NAME);
  const std::string version = device.Text(CL_DEVICE_VERSION);
  const size_t model = version.find(kAdreno);
  if (!name.ends_with(kAdreno) || model == std::string::npos) return name;
  return name + version.substr(model + kAdreno.size());
}

DeviceInfo InfoOf(Properties& device) {
  DeviceInfo info;
  info.api = Api::kOpenCl;
  info.name = NameOf(device);
  info.vendor_id = device.Get<cl_uint>(CL_DEVICE_VENDOR_ID);
  info.device_id = device.Find<cl_uint>(kIntelQueries, kIntelDeviceId).value_or(0);
  if (const auto uuid = device.Find<std::array<char, 16>>("cl_khr_device_uuid", kUuid))
    info.uuid.assign(uuid->begin(), uuid->end());
  info.driver = device.Text(CL_DRIVER_VERSION);
  info.unified_memory = device.Get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  // Simulators claim every type.
  if ((device.Get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 ||
      absl::StrContains(info.name, "llvmpipe")) {
    info.kind = DeviceInfo::Kind::kSoftware;
  } else if (info.unified_memory) {
    info.kind = DeviceInfo::Kind::kIntegrated;
  }
  info.traits.vector_width =
      std::clamp(static_cast<int>(device.Get<cl_uint>(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)), 4, 16);
  info.limits = LimitsOf(device);
  if (info.software()) info.limits.groups = INT32_MAX;
  info.features = FeaturesOf(device, info);
  Classify(std::max(CoresOf(device, info), 1), info);
  if (info.software() && absl::StrContains(device.Text(CL_DEVICE_VERSION), "PoCL")) {
    info.quirks.slow_binaries = info.quirks.mixed_sines_wrong = true;
    info.quirks.no_images_of_sub_buffers = true;
    info.features.branched_barriers = false;
  }
  return info;
}

}  // namespace

absl::StatusOr<FoundDevice> Inspect(const Functions& api, cl_device_id id) {
  Properties device(api, id);
  const std::string name = device.Text(CL_DEVICE_NAME);
  const absl::Status usable = CheckUsable(device, name);
  RETURN_IF_ERROR(WithContext(name, device.status()));
  RETURN_IF_ERROR(usable);

  FoundDevice found{.id = id, .info = InfoOf(device), .newest_language = NewestLanguage(device)};
  if (HasKnownCommandBuffers(device)) {
    found.command_buffers =
        CommandBufferFunctions::Load(api, device.Get<cl_platform_id>(CL_DEVICE_PLATFORM));
  }
  found.info.features.command_buffers = found.command_buffers.has_value();
  RETURN_IF_ERROR(WithContext(name, device.status()));
  return found;
}

}  // namespace litegpu::cl
