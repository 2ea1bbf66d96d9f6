#include "common/base/driver_use.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "common/base/status.h"
#include "common/os/os.h"

namespace litegpu {

namespace {

constexpr const char* kForked =
    "this process was forked after its parent used a GPU driver; start it with exec or spawn "
    "instead";

// An inference ends by itself. A cold start, a search or a loop is cancelled.
constexpr std::chrono::seconds kWaitBeforeCancelling(1);
// The driver may hang, or be the one who exits.
constexpr std::chrono::seconds kWaitAfterCancelling(10);

// Set by a handler, since to ask for the process's ID would cost each inference a system call.
std::atomic<bool> forked_after_use = false;

std::atomic<bool> exiting = false;
std::atomic<bool> overdue = false;
std::atomic<int> awaited_threads = 0;

struct ThreadState {
  int guards = 0;
  bool awaited = false;
  bool exits = false;
  bool has_called = false;
};
thread_local ThreadState thread_state;

bool AwaitOtherThreads(std::chrono::seconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (awaited_threads > (thread_state.awaited ? 1 : 0)) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

void BeginExit() {
  thread_state.exits = true;
  if (exiting.exchange(true) || ForkedAfterUse() || AwaitOtherThreads(kWaitBeforeCancelling))
    return;
  overdue = true;
  AwaitOtherThreads(kWaitAfterCancelling);
  overdue = false;
}

// The main thread may load the library, and leave all calls to others.
[[gnu::constructor]] void WatchThread() {
  if (!std::exchange(thread_state.has_called, true)) os::CallFirstAtExitIfMainThread(BeginExit);
}

}  // namespace

bool ForkedAfterUse() { return forked_after_use; }

bool DriversAreGone() {
  return ForkedAfterUse() || (exiting && !thread_state.awaited && !thread_state.exits);
}

absl::Status CheckDrivers() {
  if (!DriversAreGone()) return absl::OkStatus();
  return absl::FailedPreconditionError(ForkedAfterUse() ? kForked : "this process is exiting");
}

absl::Status BeginDriverUse() {
  RETURN_IF_ERROR(CheckDrivers());
  static const bool kWatched = os::CallAfterFork([] { forked_after_use = true; });
  return kWatched ? absl::OkStatus() : absl::ResourceExhaustedError("the host ran out of memory");
}

ExitGuard::ExitGuard() {
  if (thread_state.guards++ > 0) return;
  WatchThread();
  // Counted first, so that either the exit sees this thread, or this thread the exit.
  ++awaited_threads;
  thread_state.awaited = !exiting;
  if (!thread_state.awaited) --awaited_threads;
}

ExitGuard::~ExitGuard() {
  if (--thread_state.guards == 0 && std::exchange(thread_state.awaited, false)) --awaited_threads;
}

bool ExitIsOverdue() { return overdue; }

void GuardStaticObjects() { os::CallAtExit(BeginExit); }

}  // namespace litegpu
