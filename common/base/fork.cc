#include "common/base/fork.h"

#include <pthread.h>

#include <atomic>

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
  static const int kFailure = pthread_atfork(nullptr, nullptr, [] { forked_after_use = true; });
  return kFailure == 0 ? absl::OkStatus()
                       : absl::ResourceExhaustedError("the host ran out of memory");
}

}  // namespace litegpu
