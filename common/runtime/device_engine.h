#ifndef LITEGPU_COMMON_RUNTIME_DEVICE_ENGINE_H_
#define LITEGPU_COMMON_RUNTIME_DEVICE_ENGINE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "common/engine/engine.h"
#include "common/kernels/kernel_set.h"
#include "common/passes/passes.h"
#include "common/runtime/plan.h"
#include "common/tuning/tuner.h"

namespace litegpu {

// Takes a graph through the passes, kernel choice and the memory plan to
// commands on a device.
class DeviceEngine : public Engine {
 public:
  struct Settings {
    // May describe the device as weaker or of another class than it is.
    Target target;
    // Empty turns the cache on disk off.
    std::filesystem::path program_folder = {};
    CrashLog crashes = CrashLog({});
    TuningOptions tuning = {.mode = TuningOptions::Mode::kOff};
    Logger logger = Logger();
    // Whether long work is cut by the device's measured speed, and not by the target's traits.
    bool measures_speed = false;
    // The cache on disk is being filled for later processes.
    bool prepares = false;
  };
  DeviceEngine(std::unique_ptr<Device> device, const Settings& settings);

  const DeviceInfo& device() const override { return target_.device; }
  Device* driver() override { return device_.get(); }
  DeviceCosts costs() override;
  absl::StatusOr<DevicePeaks> MeasurePeaks() override;
  absl::StatusOr<std::unique_ptr<Executable>> Compile(Graph graph) override;
  absl::StatusOr<Compiler> CompilerForAnySize(std::span<Graph> samples) override;
  void KeepNote(const Digest& key, absl::string_view text) override {
    programs_.KeepNote(key, text);
  }
  std::optional<std::string> FindNote(const Digest& key) override {
    return programs_.FindNote(key);
  }
  ProgramCounts program_counts() override { return programs_.counts(); }
  int64_t uploaded_bytes() override { return weights_.uploaded_bytes(); }
  int64_t shared_arena_bytes() override { return arenas_.bytes(); }
  int unfinished_searches() const override { return tuner_.unfinished_searches(); }
  bool too_busy_to_tune() const override { return tuner_.met_busy_machine(); }

  // Compile is Optimize with these options, and then Build, but that Build reports a
  // refused program where Compile takes a simpler kernel.
  absl::StatusOr<std::unique_ptr<Executable>> Build(Graph graph, const Chooser& chooser);
  Target& target() { return target_; }

 private:
  PlanResources ResourcesWith(ProgramStore& programs, const Speed& speed);
  Builder BuilderWith(ProgramStore& programs, const Speed& speed);
  absl::Status Search(const Graph& graph, const Speed& speed);
  absl::StatusOr<std::unique_ptr<Executable>> PlanWithStoredChoices(Graph& graph,
                                                                    const Speed& speed,
                                                                    KernelSet* kernel_set);

  std::unique_ptr<Device> device_;
  Target target_;
  Logger logger_;
  CrashLog crashes_;
  ProgramStore programs_;
  WeightStore weights_;
  SharedArenas arenas_;
  Tuner tuner_;
  Speedometer speedometer_;
  std::once_flag costs_measured_;
  DeviceCosts costs_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_DEVICE_ENGINE_H_
