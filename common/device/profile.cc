#include "common/device/profile.h"

#include <algorithm>
#include <vector>

#include "absl/strings/strip.h"
#include "common/base/embedded.h"
#include "nlohmann/json.hpp"

namespace litegpu {

namespace {

Limits ReadLimits(const nlohmann::json& limits) {
  return {.group_size = limits.at("group_size"),
          .groups = limits.at("groups"),
          .shared_bytes = limits.at("shared_bytes"),
          .bindings = limits.at("bindings"),
          .sizes = limits.at("sizes"),
          .binding_bytes = limits.at("binding_bytes"),
          .buffer_bytes = limits.at("buffer_bytes"),
          .alignment = limits.at("alignment"),
          .int64 = limits.at("int64")};
}

Features ReadFeatures(const nlohmann::json& features) {
  std::vector<MatrixShape> shapes;
  for (const nlohmann::json& shape : features.at("matrix_shapes")) {
    using enum MatrixShape::Types;
    shapes.push_back({.rows = shape.at("rows"),
                      .cols = shape.at("cols"),
                      .depth = shape.at("depth"),
                      .types = shape.at("types") == "int8" ? kInt8IntoInt32 : kHalfIntoFloat});
  }
  return {.half_arithmetic = features.at("half_arithmetic"),
          .integer_dot = features.at("integer_dot"),
          .fast_integer_dot = features.at("fast_integer_dot"),
          .subgroup_arithmetic = features.at("subgroup_arithmetic"),
          .subgroup_size = features.at("subgroup_size"),
          .full_subgroups = features.at("full_subgroups"),
          .matrix_shapes = shapes,
          .most_texels = features.at("most_texels")};
}

Traits ReadTraits(const nlohmann::json& traits) {
  return {.cores = traits.at("cores"),
          .threads_per_core = traits.at("threads_per_core"),
          .registers = traits.at("registers"),
          .flops_per_second = traits.at("gflops").get<double>() * 1e9,
          .bytes_per_second = traits.at("gigabytes_per_second").get<double>() * 1e9,
          .fast_shared_memory = traits.at("fast_shared_memory"),
          .fast_textures = traits.at("fast_textures")};
}

DeviceInfo ReadProfile(absl::string_view name, const nlohmann::json& profile, Api api) {
  const nlohmann::json& reported = profile.at(std::string(Name(api)));
  DeviceInfo info;
  info.api = api;
  info.name = profile.at("gpu");
  info.vendor_id = std::stoul(profile.at("vendor").get<std::string>(), nullptr, 16);
  info.driver = "no driver";
  info.planning_only = true;
  info.kind = profile.at("kind") == "discrete" ? DeviceInfo::Kind::kDiscrete
                                               : DeviceInfo::Kind::kIntegrated;
  info.unified_memory = info.kind == DeviceInfo::Kind::kIntegrated;
  info.device_class =
      profile.at("class") == "desktop" ? DeviceClass::kDesktop : DeviceClass::kMobile;
  info.profile = std::string(name);
  info.limits = ReadLimits(reported.at("limits"));
  info.features = ReadFeatures(reported.at("features"));
  info.traits = ReadTraits(profile.at("traits"));
  return info;
}

Limits LesserLimits(const Limits& a, const Limits& b) {
  return {.group_size = std::min(a.group_size, b.group_size),
          .groups = std::min(a.groups, b.groups),
          .shared_bytes = std::min(a.shared_bytes, b.shared_bytes),
          .bindings = std::min(a.bindings, b.bindings),
          .sizes = std::min(a.sizes, b.sizes),
          .binding_bytes = std::min(a.binding_bytes, b.binding_bytes),
          .buffer_bytes = std::min(a.buffer_bytes, b.buffer_bytes),
          .alignment = std::max(a.alignment, b.alignment),
          .int64 = a.int64 && b.int64};
}

// For each type that the profile multiplies, the shapes that both have, or else the device's own.
std::vector<MatrixShape> SharedShapes(const std::vector<MatrixShape>& wanted,
                                      std::vector<MatrixShape> offered) {
  std::vector<MatrixShape> both = offered;
  std::erase_if(both,
                [&](const MatrixShape& shape) { return std::ranges::count(wanted, shape) == 0; });
  std::erase_if(offered, [&](const MatrixShape& shape) {
    if (std::ranges::count(both, shape.types, &MatrixShape::types) > 0)
      return std::ranges::count(both, shape) == 0;
    return std::ranges::count(wanted, shape.types, &MatrixShape::types) == 0;
  });
  return offered;
}

Features SharedFeatures(const Features& wanted, const Features& offered) {
  return {.half_arithmetic = wanted.half_arithmetic && offered.half_arithmetic,
          .integer_dot = wanted.integer_dot && offered.integer_dot,
          // These kernels have a portable form, for drivers that lack the instruction.
          .fast_integer_dot = wanted.fast_integer_dot,
          .subgroup_arithmetic = wanted.subgroup_arithmetic && offered.subgroup_arithmetic,
          .subgroup_size = offered.subgroup_size,
          .full_subgroups = wanted.full_subgroups && offered.full_subgroups,
          .matrix_shapes = SharedShapes(wanted.matrix_shapes, offered.matrix_shapes),
          .most_texels = std::min(wanted.most_texels, offered.most_texels),
          .narrow_stores = offered.narrow_stores,
          .command_buffers = offered.command_buffers,
          .compute_queue = offered.compute_queue,
          .branched_barriers = offered.branched_barriers};
}

}  // namespace

std::span<const Profile> Profiles() {
  static const std::vector<Profile>& profiles = *[] {
    auto* all = new std::vector<Profile>();
    for (const EmbeddedFile& file : EmbeddedFiles()) {
      absl::string_view name = file.path;
      if (!absl::ConsumePrefix(&name, "data/profiles/") || !absl::ConsumeSuffix(&name, ".json"))
        continue;
      const nlohmann::json profile = nlohmann::json::parse(file.text);
      all->push_back({std::string(name), ReadProfile(name, profile, Api::kVulkan),
                      ReadProfile(name, profile, Api::kOpenCl)});
    }
    std::ranges::sort(*all, {}, &Profile::name);
    return all;
  }();
  return profiles;
}

const Profile* FindProfile(absl::string_view name) {
  if (name == "desktop") name = "rtx3060";
  if (name == "mobile") name = "mali-g610";
  for (const Profile& profile : Profiles()) {
    if (profile.name == name) return &profile;
  }
  return nullptr;
}

DeviceInfo Imitate(const Profile& profile, const DeviceInfo& device) {
  const DeviceInfo& model = profile.On(device.api);
  DeviceInfo info = device;
  info.device_class = model.device_class;
  info.profile = model.profile;
  info.limits = LesserLimits(model.limits, device.limits);
  info.features = SharedFeatures(model.features, device.features);
  info.traits = model.traits;
  // A slower GPU's watchdog still applies.
  if (!device.software()) {
    info.traits.flops_per_second =
        std::min(model.traits.flops_per_second, device.traits.flops_per_second);
    info.traits.bytes_per_second =
        std::min(model.traits.bytes_per_second, device.traits.bytes_per_second);
  }
  return info;
}

}  // namespace litegpu
