#include "common/device/classify.h"

#include <algorithm>
#include <string>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/embedded.h"
#include "common/device/profile.h"
#include "nlohmann/json.hpp"

namespace litegpu {

namespace {

// A GPU belongs to a family if it meets each condition that the family states.
bool BelongsTo(const nlohmann::json& family, const DeviceInfo& info) {
  const auto is = [&](const char* key, absl::string_view value) {
    return !family.contains(key) || family[key].get<std::string>() == value;
  };
  const auto any = [&](const char* key, const auto& matches) {
    return !family.contains(key) || std::any_of(family[key].begin(), family[key].end(), matches);
  };
  const std::string name = absl::AsciiStrToLower(info.name);
  const std::string id = absl::StrCat(absl::Hex(info.device_id));
  return is("vendor", absl::StrCat(absl::Hex(info.vendor_id))) && is("kind", Name(info.kind)) &&
         any("ids", [&](const std::string& one) { return one == id; }) &&
         any("names", [&](const std::string& part) { return absl::StrContains(name, part); });
}

void ClassifyGpu(const std::optional<int>& cores, DeviceInfo& info) {
  static const auto& families =
      *new nlohmann::json(nlohmann::json::parse(EmbeddedText("data/gpu_families.json")));
  // The last family states no condition.
  const nlohmann::json& family = *std::find_if(
      families.begin(), families.end(), [&](const auto& one) { return BelongsTo(one, info); });
  const DeviceInfo& nearest = FindProfile(family.at("profile").get<std::string>())->On(info.api);
  // rusticl calls AMD's APUs discrete.
  if (family.value("integrated", false)) info.kind = DeviceInfo::Kind::kIntegrated;
  info.profile = nearest.profile;
  info.device_class = nearest.device_class;
  info.traits = nearest.traits;
  info.traits.cores = cores.value_or(family.value("cores", nearest.traits.cores));
  const double speed = family.value("speed", 1.0) * info.traits.cores / nearest.traits.cores;
  info.traits.flops_per_second *= speed;
  info.traits.bytes_per_second *= std::min(speed, 1.0);
  if (info.api == Api::kOpenCl) {
    info.quirks.launches_per_flush = family.value("opencl_launches_per_flush", 0);
    // TFLite's GPU delegate has met wrong results and crashes with these GPUs' images of
    // sub-buffers (CanUseSubBufferForImage2d), which a small check may not show.
    if (!family.value("opencl_textures", true)) info.features.most_texels = 0;
  }
  // OpenCL tells it only of a compiled kernel.
  if (info.features.subgroup_size == 0)
    info.features.subgroup_size = nearest.features.subgroup_size;
}

void ClassifyCpu(const std::optional<int>& cores, DeviceInfo& info) {
  const bool vectors = info.api == Api::kOpenCl;
  info.device_class = vectors ? DeviceClass::kCpuVector : DeviceClass::kCpuLanes;
  info.traits.cores =
      cores.value_or(std::max(static_cast<int>(std::thread::hardware_concurrency()), 1));
  info.traits.flops_per_second = info.traits.cores * (vectors ? 1e10 : 2e9);
  info.traits.bytes_per_second = vectors ? 4e9 : 1e9;
  info.traits.threads_per_core = vectors ? 1 : std::max(info.features.subgroup_size, 1);
  info.traits.fast_shared_memory = false;
  info.traits.uses_host_cores = info.traits.cheap_dispatches = true;
  info.traits.portable_tilings = info.traits.slow_passed_sizes = true;
  if (info.features.subgroup_arithmetic)
    info.features.subgroup_size = std::max(info.features.subgroup_size, 1);
  info.traits.wide_threads = info.traits.unaligned_vectors = info.traits.slow_compiles = vectors;
  info.quirks.compiles_at_launch = true;
  if (absl::StrContains(info.name, "llvmpipe")) info.quirks.loop_budget = 65535;
}

}  // namespace

void Classify(const std::optional<int>& cores, DeviceInfo& info) {
  info.quirks.reports_races = info.quirks.compiles_one_at_a_time =
      absl::StrContains(info.name, "Oclgrind");
  if (info.software()) {
    ClassifyCpu(cores, info);
  } else {
    ClassifyGpu(cores, info);
  }
}

}  // namespace litegpu
