#include "core/engine_chain.h"

#include <optional>
#include <utility>

#include "common/base/catching.h"
#include "core/devices.h"
#include "core/engines.h"

namespace litegpu {

EngineSource RankedEngines(const Options& options, const Logger& logger) {
  return [options, logger, ranked = std::optional<std::vector<DeviceInfo>>(),
          next = size_t{0}]() mutable -> absl::StatusOr<std::unique_ptr<Engine>> {
    if (!ranked) {
      ASSIGN_OR_RETURN(ranked, RankDevices(options));
    }
    absl::Status failure;
    while (next < ranked->size()) {
      absl::StatusOr<std::unique_ptr<Device>> device = OpenDevice((*ranked)[next++]);
      absl::StatusOr<std::unique_ptr<Engine>> engine =
          device.ok() ? MakeEngine(*std::move(device), options, logger) : device.status();
      if (!engine.ok()) {
        failure.Update(engine.status());
        continue;
      }
      if (HasCause(failure, Cause::kDeviceFailed)) {
        logger.Log(LogLevel::kWarning, "models run on ", Describe((*engine)->device()), ": ",
                   failure.message());
      }
      return engine;
    }
    return failure.ok() ? absl::NotFoundError("the options allow no other device") : failure;
  };
}

EngineChain::EngineChain(absl::StatusOr<std::unique_ptr<Engine>> first, Settings settings)
    : settings_(std::move(settings)),
      no_device_(first.status()),
      has_driver_(first.ok() && (*first)->driver() != nullptr) {
  if (first.ok()) links_.push_back({*std::move(first)});
}

// To be asked before the lock is taken, which in a forked child may be held for ever.
absl::Status EngineChain::Usable() const {
  RETURN_IF_ERROR(no_device_);
  if (!has_driver_ || !ForkedAfterUse()) return absl::OkStatus();
  return absl::FailedPreconditionError("this process was forked after its parent used the device");
}

std::optional<EngineChain::Ranked> EngineChain::From(size_t rank) {
  const std::lock_guard lock(mutex_);
  while (rank < links_.size() && !links_[rank].failure.ok()) ++rank;
  if (rank == links_.size()) {
    if (!settings_.successors) return std::nullopt;
    absl::StatusOr<std::unique_ptr<Engine>> next = Catching([&] { return settings_.successors(); });
    if (!next.ok()) return std::nullopt;
    links_.push_back({*std::move(next)});
  }
  return Ranked{rank, links_[rank].engine.get()};
}

absl::Status EngineChain::FailureOf(size_t rank) {
  const std::lock_guard lock(mutex_);
  return links_[rank].failure;
}

absl::StatusOr<Engine*> EngineChain::Current() {
  RETURN_IF_ERROR(Usable());
  if (const std::optional<Ranked> best = From(0)) return best->engine;
  return FailureOf(0);
}

bool EngineChain::Works(size_t rank) { return Usable().ok() && FailureOf(rank).ok(); }

absl::Status EngineChain::Run(size_t& rank, absl::FunctionRef<absl::Status(Engine&)> work) {
  RETURN_IF_ERROR(Usable());
  absl::Status refusal;
  for (std::optional<Ranked> next = From(rank); next; next = From(next->rank + 1)) {
    Engine& engine = *next->engine;
    absl::Status status = Catching([&] { return work(engine); });
    if (status.ok()) {
      if (!refusal.ok()) {
        settings_.logger.Log(LogLevel::kWarning, "a partition moves to ", Describe(engine.device()),
                             ": ", refusal.message());
      }
      rank = next->rank;
      return status;
    }
    if (!settings_.falls_back) return status;
    if (HasCause(status, Cause::kDeviceFailed)) {
      Retire(*next, status);
    } else if (HasCause(status, Cause::kProgramRefused)) {
      refusal.Update(status);
    } else {
      return status;
    }
  }
  return refusal.ok() ? FailureOf(rank) : refusal;
}

void EngineChain::Retire(const Ranked& failed, const absl::Status& cause) {
  const absl::Status failure = WithContext(Describe(failed.engine->device()) + " failed", cause);
  {
    const std::lock_guard lock(mutex_);
    // Another thread may have met the same failure.
    if (!links_[failed.rank].failure.ok()) return;
    links_[failed.rank].failure = failure;
  }
  const std::optional<Ranked> next = From(failed.rank);
  settings_.logger.Log(
      LogLevel::kWarning,
      next ? "models move to " + Describe(next->engine->device()) : "models run on the CPU", ": ",
      failure.message());
}

}  // namespace litegpu
