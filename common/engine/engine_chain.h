#ifndef LITEGPU_COMMON_ENGINE_ENGINE_CHAIN_H_
#define LITEGPU_COMMON_ENGINE_ENGINE_CHAIN_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "common/base/log.h"
#include "common/engine/engine.h"

namespace litegpu {

// Each call opens an engine on another device, and fails once there is none left.
using EngineSource = std::function<absl::StatusOr<std::unique_ptr<Engine>>()>;

// The bytes of resident tensors that have been copied.
struct CopiedBytes {
  std::atomic<int64_t> to_device = 0;
  std::atomic<int64_t> to_cpu = 0;
};

// Where a resident tensor lives. `traffic` also keeps `device` alive.
struct Home {
  Device* device = nullptr;
  std::shared_ptr<CopiedBytes> traffic = nullptr;
};

// The devices that work may go to, best first, each opened when it is first needed. Engines
// last as long as the chain. Thread-safe.
class EngineChain : public std::enable_shared_from_this<EngineChain> {
 public:
  struct Settings {
    // Null if no other device may take over.
    EngineSource successors = nullptr;
    // If false, a device's failure is only an error, and the next call tries it again.
    bool falls_back = true;
    // Types that a device lacks are narrowed.
    bool auto_cast = false;
    Logger logger = Logger();
    // Every size of an input gets programs of its own.
    bool fixed_sizes = false;
  };

  // `first` is an error if there is no device.
  EngineChain(absl::StatusOr<std::unique_ptr<Engine>> first, Settings settings);

  // The first engine from `rank` on whose device has not failed, to which `rank` advances. Fails
  // if there never was a device, if DriversAreGone, and with Cause::kDeviceFailed if all have.
  absl::StatusOr<Engine*> From(size_t& rank);
  absl::StatusOr<Engine*> Current();
  bool Works(size_t rank);
  // A failed device gets one warning, and no more work from anyone.
  void Retire(size_t rank, const absl::Status& cause);

  bool had_engine() const { return no_device_.ok(); }
  const Settings& settings() const { return settings_; }
  const CopiedBytes& traffic() const { return traffic_; }
  Home HomeOn(Engine& engine) { return {engine.driver(), {shared_from_this(), &traffic_}}; }

 private:
  struct Link {
    // Plans on a failed device go only when their owners are next called, so its engine stays.
    std::unique_ptr<Engine> engine;
    absl::Status failure = absl::OkStatus();
  };

  absl::Status Usable() const;

  Settings settings_;
  absl::Status no_device_;
  bool has_driver_;
  CopiedBytes traffic_;
  std::mutex mutex_;
  std::vector<Link> links_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_ENGINE_ENGINE_CHAIN_H_
