#include "common/device/device.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "common/base/integers.h"

namespace litegpu {

namespace {

std::string BlamePayload(const Program* program) {
  return absl::StrCat("litegpu/program/", reinterpret_cast<uintptr_t>(program));
}

}  // namespace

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

bool Commands::HasLongLaunch() const { return std::ranges::any_of(launches, &Launch::is_long); }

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

absl::Status Blame(const Program* program, absl::Status status) {
  status.SetPayload(BlamePayload(program), absl::Cord());
  return AsRefusal(std::move(status));
}

bool Blames(const absl::Status& status, const Program* program) {
  return status.GetPayload(BlamePayload(program)).has_value();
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
