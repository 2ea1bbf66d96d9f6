#ifndef LITEGPU_COMMON_BASE_DRIVER_USE_H_
#define LITEGPU_COMMON_BASE_DRIVER_USE_H_

// When a driver may be called. It does not survive a fork: its threads are gone, and a call would
// hang. Nor does it survive `exit`, which destroys its static objects while other threads run on.

#include <mutex>

#include "absl/status/status.h"

namespace litegpu {

// Whether this thread must leave drivers alone, and so leak their objects: after a fork, or once
// another thread has begun to exit, unless that is waiting for this one.
bool DriversAreGone();
// The same, as an error that says which.
absl::Status CheckDrivers();

// To be called before a driver is. Fails if DriversAreGone.
absl::Status BeginDriverUse();

// Whether this is the child of a process that had used a driver.
bool ForkedAfterUse();

// In such a child, a lock may be held by a thread that is not there.
inline std::unique_lock<std::mutex> LockUnlessForked(std::mutex& mutex) {
  return ForkedAfterUse() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
}

// Spans each call into the library. An exit waits for those that began before it, but not for ever.
class ExitGuard {
 public:
  ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard();
};

// Whether an exit has waited so long that calls are to be cancelled.
bool ExitIsOverdue();

// An exit on the main thread waits before it destroys anything. This has any other wait before it
// destroys what exists now, and so follows work in which a driver may have made static objects.
void GuardStaticObjects();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_DRIVER_USE_H_
