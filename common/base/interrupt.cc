#include "common/base/interrupt.h"

#include <future>
#include <utility>

#include "common/base/driver_use.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

thread_local CancelScope* innermost_scope = nullptr;
thread_local CancelCheck cancel_check;

}  // namespace

void SetCancelCheck(CancelCheck check) { cancel_check = check; }

CancelScope::CancelScope(const std::atomic<uint32_t>& requests)
    : outer_(std::exchange(innermost_scope, this)),
      requests_(requests),
      requests_before_(requests) {}

CancelScope::~CancelScope() { innermost_scope = outer_; }

void CancelScope::Ask() {
  if (!cancelled_ && cancel_check.function(cancel_check.data) != 0) cancelled_ = true;
}

absl::Status CancelScope::status() const {
  if (!cancelled_ && requests_ == requests_before_ && !ExitIsOverdue()) return absl::OkStatus();
  return WithCause(Cause::kInterrupted, absl::CancelledError("interrupted"));
}

CancelScope::Unlocked::Unlocked(bool patient) : scope_(innermost_scope) {
  if (scope_ != nullptr) scope_->interval_ = std::chrono::milliseconds(patient ? 100 : 0);
}

CancelScope::Unlocked::~Unlocked() {
  if (scope_ != nullptr) scope_->interval_.reset();
}

absl::Status CancelScope::RunBeside(absl::FunctionRef<absl::Status()> work) {
  CancelScope* const scope = innermost_scope;
  if (scope == nullptr || cancel_check.function == nullptr) return work();
  std::future<absl::Status> result = std::async([&] {
    innermost_scope = scope;
    return work();
  });
  while (result.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout)
    scope->Ask();
  RETURN_IF_ERROR(result.get());
  scope->Ask();
  return scope->status();
}

InterruptWatch::InterruptWatch() : scope_(innermost_scope) {}

absl::Status InterruptWatch::Check() const {
  if (scope_ == nullptr) return absl::OkStatus();
  if (cancel_check.function != nullptr && scope_ == innermost_scope && scope_->interval_) {
    const CancelScope::Clock::time_point now = CancelScope::Clock::now();
    if (!scope_->asked_) scope_->asked_ = now;
    if (now - *scope_->asked_ >= *scope_->interval_) {
      scope_->asked_ = now;
      scope_->Ask();
    }
  }
  return scope_->status();
}

}  // namespace litegpu
