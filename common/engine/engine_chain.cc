#include "common/engine/engine_chain.h"

#include <utility>

#include "common/base/catching.h"
#include "common/base/driver_use.h"

namespace litegpu {

EngineChain::EngineChain(absl::StatusOr<std::unique_ptr<Engine>> first, Settings settings)
    : settings_(std::move(settings)),
      no_device_(first.status()),
      has_driver_(first.ok() && (*first)->driver() != nullptr) {
  if (first.ok()) links_.push_back({*std::move(first)});
}

// To be asked before the lock is taken, which in a forked child may be held for ever.
absl::Status EngineChain::Usable() const {
  RETURN_IF_ERROR(no_device_);
  return has_driver_ ? CheckDrivers() : absl::OkStatus();
}

absl::StatusOr<Engine*> EngineChain::From(size_t& rank) {
  RETURN_IF_ERROR(Usable());
  const std::lock_guard lock(mutex_);
  absl::Status failure;
  for (; rank < links_.size(); ++rank) {
    if (links_[rank].failure.ok()) return links_[rank].engine.get();
    failure.Update(links_[rank].failure);
  }
  if (settings_.successors) {
    absl::StatusOr<std::unique_ptr<Engine>> next = Catching(settings_.successors);
    if (next.ok()) return links_.emplace_back(Link{*std::move(next)}).engine.get();
  }
  return failure.ok() ? absl::NotFoundError("there is no other device") : failure;
}

absl::StatusOr<Engine*> EngineChain::Current() {
  size_t best = 0;
  return From(best);
}

bool EngineChain::Works(size_t rank) {
  if (!Usable().ok()) return false;
  const std::lock_guard lock(mutex_);
  return links_[rank].failure.ok();
}

void EngineChain::Retire(size_t rank, const absl::Status& cause) {
  std::unique_lock lock(mutex_);
  // Another thread may have met the same failure.
  if (!links_[rank].failure.ok()) return;
  const absl::Status failure =
      WithContext(Describe(links_[rank].engine->device()) + " failed", cause);
  links_[rank].failure = failure;
  lock.unlock();
  const absl::StatusOr<Engine*> next = From(rank);
  settings_.logger.Log(
      LogLevel::kWarning,
      next.ok() ? "models move to " + Describe((*next)->device()) : "models run on the CPU", ": ",
      failure.message());
}

}  // namespace litegpu
