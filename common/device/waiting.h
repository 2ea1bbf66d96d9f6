#ifndef LITEGPU_COMMON_DEVICE_WAITING_H_
#define LITEGPU_COMMON_DEVICE_WAITING_H_

// How both backends wait for the device, and know that it did the work.

#include <chrono>
#include <cstdint>
#include <span>
#include <thread>

#include "common/device/device.h"

namespace litegpu {

// Waking a thread that sleeps can take as long as a small model does, so a wait first polls
// for a moment. Tells whether `done` came true.
template <typename Predicate>
bool SpinUntil(const DeviceInfo& device, const Predicate& done) {
  constexpr std::chrono::milliseconds kSpinTime(3);
  if (device.traits.uses_host_cores) return false;
  const auto end = std::chrono::steady_clock::now() + kSpinTime;
  while (!done()) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::yield();
  }
  return true;
}

// How long a recording's first run may take. A driver that compiles at launch does not tell
// when it has done so, and so it gets ample time for each program beyond the commands' limit.
std::chrono::milliseconds FirstRunTimeout(const Commands& commands, const DeviceInfo& device);

// Some drivers report success for a job that their watchdog killed. So each submission ends by
// writing a mark, and a run has failed unless all of them are `expected`.
absl::Status CheckMarks(std::span<const uint32_t> marks, uint32_t expected);

// A driver may also skip or kill one launch and run the others. `marks` has `stride` words for each
// launch, of which a launch that has ended has set the first. Unless `all` were asked to, only
// the long ones have. A short one that is missing is its program's fault, and not a watchdog's.
absl::Status CheckLaunchMarks(std::span<const Launch> launches, bool all,
                              std::span<const uint32_t> marks, size_t stride);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_WAITING_H_
