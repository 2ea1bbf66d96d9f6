#include "common/device/device.h"

#include <algorithm>
#include <utility>

#include "common/base/integers.h"

namespace litegpu {

size_t Commands::SubmissionCount() const {
  return 1 + std::ranges::count(launches, true, &Launch::ends_submission);
}

bool Commands::Overwrites(const Range& range) const {
  const auto writes = [&](const Launch::Binding& binding) {
    return binding.written && Overlap(binding.range, range);
  };
  return std::ranges::any_of(
      launches, [&](const Launch& launch) { return std::ranges::any_of(launch.bindings, writes); });
}

absl::Status CheckNeeds(const ProgramSource& source, const Features& features) {
  const ProgramNeeds& needs = source.needs;
  const auto lacks = [](const char* what) { return Unsupported("the device has no ", what); };
  if (needs.half_arithmetic && !features.half_arithmetic) return lacks("float16 arithmetic");
  if (needs.integer_dot && !features.integer_dot) return lacks("integer dot product");
  if (needs.subgroup_arithmetic && !features.subgroup_arithmetic)
    return lacks("subgroup arithmetic");
  if (needs.matrices && features.matrix_shapes.empty()) return lacks("tensor cores");
  if ((needs.full_subgroups || needs.matrices) &&
      (!features.full_subgroups || source.group_threads % features.subgroup_size != 0))
    return lacks("full subgroups for a group of this size");
  if (features.most_texels == 0 &&
      std::ranges::count(source.bindings, BindingKind::kBuffer) < std::ssize(source.bindings))
    return lacks("textures");
  return absl::OkStatus();
}

absl::Status AsRefusal(absl::Status status) {
  if (status.ok() || HasCause(status, Cause::kDeviceFailed)) return status;
  return WithCause(Cause::kProgramRefused, std::move(status));
}

absl::Status DeviceFailure(absl::string_view message) {
  return WithCause(Cause::kDeviceFailed, absl::UnavailableError(message));
}

std::vector<int64_t> StagingOffsets(std::span<const Range> ranges) {
  constexpr int64_t kCacheLine = 64;
  std::vector<int64_t> offsets = {0};
  for (const Range& range : ranges)
    offsets.push_back(offsets.back() + RoundUp(range.bytes, kCacheLine));
  offsets.back() += kCacheLine;  // Drivers refuse empty buffers.
  return offsets;
}

}  // namespace litegpu
