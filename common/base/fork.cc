#include "common/base/fork.h"

#include <atomic>

#include "common/os/os.h"

namespace litegpu {

namespace {

constexpr const char* kForked =
    "this process was forked after its parent used a GPU driver; start it with exec or spawn "
    "instead";

// Set by a handler, since to ask for the process's ID would cost each inference a system call.
std::atomic<bool> forked_after_use = false;

}  // namespace

bool ForkedAfterUse() { return forked_after_use; }

absl::Status BeginDriverUse() {
  if (ForkedAfterUse()) return absl::FailedPreconditionError(kForked);
  static const bool kWatched = os::CallAfterFork([] { forked_after_use = true; });
  return kWatched ? absl::OkStatus() : absl::ResourceExhaustedError("the host ran out of memory");
}

}  // namespace litegpu
