#include "common/device/device.h"

#include <utility>

#include "common/base/integers.h"

namespace litegpu {

absl::Status AsRefusal(absl::Status status) {
  if (HasCause(status, Cause::kDeviceFailed)) return status;
  return WithCause(Cause::kProgramRefused, std::move(status));
}

absl::Status DeviceFailure(absl::string_view message) {
  return WithCause(Cause::kDeviceFailed, absl::UnavailableError(message));
}

std::vector<int64_t> StagingOffsets(const Commands& commands) {
  constexpr int64_t kCacheLine = 64;
  std::vector<int64_t> offsets = {0};
  for (const auto* ranges : {&commands.inputs, &commands.outputs}) {
    for (const Range& range : *ranges)
      offsets.push_back(offsets.back() + RoundUp(range.bytes, kCacheLine));
  }
  offsets.back() += kCacheLine;  // Drivers refuse empty buffers.
  return offsets;
}

}  // namespace litegpu
