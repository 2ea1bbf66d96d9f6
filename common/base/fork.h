#ifndef LITEGPU_COMMON_BASE_FORK_H_
#define LITEGPU_COMMON_BASE_FORK_H_

// Drivers do not survive a fork: their threads are gone, and a call would hang.

#include <mutex>

#include "absl/status/status.h"

namespace litegpu {

// To be called before a driver is. Fails in a forked child.
absl::Status BeginDriverUse();

// Whether this is the child of a process that had used a driver.
bool ForkedAfterUse();

// In such a child, a lock may be held by a thread that is not there.
inline std::unique_lock<std::mutex> LockUnlessForked(std::mutex& mutex) {
  return ForkedAfterUse() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_FORK_H_
