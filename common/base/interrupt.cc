#include "common/base/interrupt.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <utility>

#include "common/base/status.h"

namespace litegpu {

namespace {

using SignalAction = struct sigaction;

std::atomic<uint32_t> signals_seen = 0;
SignalAction process_action;
thread_local const InterruptWatch* innermost_watch = nullptr;

std::mutex watch_mutex;
int watch_count = 0;
bool handler_installed = false;
// A handler that was installed over ours, as LLVM's is, and passes the signal on to it. Installing
// ours over that one would make the two call each other for ever.
void (*covering_handler)(int) = nullptr;

void CountAndPassOn(int signal, siginfo_t* info, void* context) {
  ++signals_seen;
  if ((process_action.sa_flags & SA_SIGINFO) != 0) {
    process_action.sa_sigaction(signal, info, context);
  } else {
    process_action.sa_handler(signal);
  }
}

SignalAction PresentAction() {
  SignalAction action{};
  sigaction(SIGINT, nullptr, &action);
  return action;
}

bool IsHandled(const SignalAction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool InstallHandler() {
  SignalAction action = PresentAction();
  if (action.sa_sigaction == CountAndPassOn) return true;
  if (!IsHandled(action) || action.sa_handler == covering_handler) return false;
  process_action = action;
  action.sa_sigaction = CountAndPassOn;
  action.sa_flags |= SA_SIGINFO;
  return sigaction(SIGINT, &action, nullptr) == 0;
}

void RemoveHandler() {
  const SignalAction action = PresentAction();
  const bool on_top = action.sa_sigaction == CountAndPassOn;
  if (on_top) sigaction(SIGINT, &process_action, nullptr);
  covering_handler = !on_top && IsHandled(action) ? action.sa_handler : nullptr;
}

}  // namespace

InterruptWatch::InterruptWatch()
    : outer_(std::exchange(innermost_watch, this)),
      signals_before_(outer_ != nullptr ? outer_->signals_before_ : signals_seen.load()) {
  const std::lock_guard lock(watch_mutex);
  if (watch_count++ == 0) handler_installed = InstallHandler();
}

InterruptWatch::~InterruptWatch() {
  innermost_watch = outer_;
  const std::lock_guard lock(watch_mutex);
  if (--watch_count == 0 && handler_installed) RemoveHandler();
}

absl::Status InterruptWatch::Check() const {
  if (signals_seen == signals_before_) return absl::OkStatus();
  return WithCause(Cause::kInterrupted, absl::CancelledError("interrupted"));
}

}  // namespace litegpu
