#ifndef LITEGPU_COMMON_BASE_INTERRUPT_H_
#define LITEGPU_COMMON_BASE_INTERRUPT_H_

// How long work learns that it is to end. The library handles no signal: the application asks.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace litegpu {

// See litegpu_set_cancel_check.
struct CancelCheck {
  int (*function)(void* data) = nullptr;
  void* data = nullptr;
};
void SetCancelCheck(CancelCheck check);

// One call of the application's, on this thread. It is cancelled once `requests` has changed, the
// thread's CancelCheck has said so, or an exit is overdue.
class CancelScope {
 public:
  explicit CancelScope(const std::atomic<uint32_t>& requests);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  // A CancelCheck may wait for a lock of the application's, such as Python's, so it must not be
  // asked under one of ours. While this exists, the thread holds none when it checks a watch.
  class Unlocked {
   public:
    // `patient` spares short work the question.
    explicit Unlocked(bool patient);
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked();

   private:
    CancelScope* scope_;
  };
  // For work that does hold locks: it runs on another thread, while this one asks.
  static absl::Status RunBeside(absl::FunctionRef<absl::Status()> work);

 private:
  friend class InterruptWatch;
  using Clock = std::chrono::steady_clock;

  void Ask();
  absl::Status status() const;

  CancelScope* outer_;
  const std::atomic<uint32_t>& requests_;
  uint32_t requests_before_;
  std::atomic<bool> cancelled_ = false;
  // Set while it is Unlocked: the time between questions, which counts from the first check.
  std::optional<Clock::duration> interval_;
  std::optional<Clock::time_point> asked_;
};

// Watches the call that this thread is working for, if there is one, and must not outlast it.
class InterruptWatch {
 public:
  InterruptWatch();

  // Fails with Cause::kInterrupted once that is cancelled. Any thread may call it.
  absl::Status Check() const;

 private:
  CancelScope* scope_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_INTERRUPT_H_
