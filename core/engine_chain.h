#ifndef LITEGPU_CORE_ENGINE_CHAIN_H_
#define LITEGPU_CORE_ENGINE_CHAIN_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/base/log.h"
#include "common/engine/engine.h"
#include "core/options.h"

namespace litegpu {

// Each call opens an engine on another device, and fails once there is none left.
using EngineSource = std::function<absl::StatusOr<std::unique_ptr<Engine>>()>;

// The devices that the options allow, best first.
EngineSource RankedEngines(const Options& options, const Logger& logger);

// The devices that work may go to, best first, each opened when it is first needed. Engines
// last as long as the chain. Thread-safe.
class EngineChain {
 public:
  struct Settings {
    // Null if no other device may take over.
    EngineSource successors = nullptr;
    // If false, a device's failure is only an error, and the next call tries it again.
    bool falls_back = true;
    Logger logger = Logger();
  };

  // `first` is an error if there is no device.
  EngineChain(absl::StatusOr<std::unique_ptr<Engine>> first, Settings settings);

  // The best engine whose device has not failed. Fails if there never was a device, in a
  // forked child, and with Cause::kDeviceFailed once the last device has failed.
  absl::StatusOr<Engine*> Current();
  bool had_engine() const { return no_device_.ok(); }
  bool Works(size_t rank);

  // Calls `work` with the engine of `rank`, and sets `rank` to that of the engine that did it.
  // Work goes on to the next engine if a driver refuses a program that it cannot do without,
  // or if a device fails. A failed device gets one warning, and no more work from anyone.
  absl::Status Run(size_t& rank, absl::FunctionRef<absl::Status(Engine&)> work);

 private:
  struct Link {
    // Plans on a failed device go only when their owners are next called, so its engine stays.
    std::unique_ptr<Engine> engine;
    absl::Status failure = absl::OkStatus();
  };
  struct Ranked {
    size_t rank;
    Engine* engine;
  };

  absl::Status Usable() const;
  // The first engine from `rank` on whose device has not failed.
  std::optional<Ranked> From(size_t rank);
  absl::Status FailureOf(size_t rank);
  void Retire(const Ranked& failed, const absl::Status& cause);

  Settings settings_;
  absl::Status no_device_;
  bool has_driver_;
  std::mutex mutex_;
  std::vector<Link> links_;
};

}  // namespace litegpu

#endif  // LITEGPU_CORE_ENGINE_CHAIN_H_
