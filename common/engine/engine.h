#ifndef LITEGPU_COMMON_ENGINE_ENGINE_H_
#define LITEGPU_COMMON_ENGINE_ENGINE_H_

// What the delegate runs graphs on: a device, or the CPU reference.

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/device/device.h"
#include "common/graph/graph.h"

namespace litegpu {

struct PlanReport {
  struct Step {
    std::string kernel;
    std::string choice;
    ChosenBy chosen_by = ChosenBy::kDefault;
    std::vector<int> origins;
    double flops = 0;
    double bytes = 0;
    Grid groups = {};
    Grid group_size = {};
    ProgramNeeds needs = {};
    double loop_multiply_adds = 0;
    int inner_trips = 0;
    int64_t rounds = 0;
    std::vector<std::string> why_float32 = {};
    // The submission that it goes to the driver in, and its share of that one's time.
    int submission = 0;
    double planned_seconds = 0;
    // Filled in on request.
    double seconds = 0;
    std::string source = {};
    // The dispatches that were fused horizontally into this one, as each would have been alone.
    std::vector<Step> parts = {};
  };

  std::vector<Step> steps;
  int64_t arena_bytes = 0;
  int64_t peak_live_bytes = 0;
  int64_t weight_bytes = 0;
  // In each call.
  int64_t copied_in_bytes = 0;
  int64_t copied_out_bytes = 0;
};

struct ReportDetail {
  bool times = false;
  bool sources = false;
  bool peaks = false;
};

// How a run ends, unless it fails. After any but kDone the outputs are as they were, and another
// plan can do the work.
struct RunOutcome {
  enum Kind {
    kDone,
    kGuardFailed,    // A shortcut has not held for these values.
    kProgramBanned,  // The driver would not launch a program, and later plans avoid it.
    kOtherShape,     // The values give another shape than the plan assumes.
  };
  // For what a driver or a graph's checks have said. Gives back a failure that is none of these.
  static absl::StatusOr<RunOutcome> Of(const absl::Status& said) {
    if (HasCause(said, Cause::kProgramRefused)) return RunOutcome{kProgramBanned, said};
    if (HasCause(said, Cause::kOtherShape)) return RunOutcome{kOtherShape, said};
    RETURN_IF_ERROR(said);
    return RunOutcome();
  }

  Kind kind = kDone;
  // The error for a caller that makes no other plan.
  absl::Status error = absl::OkStatus();
  GuardFailure guard = {};
};
inline absl::Status RequireDone(const absl::StatusOr<RunOutcome>& outcome) {
  return outcome.ok() ? outcome->error : outcome.status();
}

// A graph that is ready to run. Used by one thread at a time.
class Executable {
 public:
  virtual ~Executable() = default;
  // Gives the buffers of the graph's resident values, which must live through the runs that follow.
  virtual absl::StatusOr<RunOutcome> Bind(
      std::span<const std::shared_ptr<const Buffer>> /*buffers*/) {
    return Unsupported("the engine has no device memory");
  }
  // Pointers follow the graph's inputs and outputs, and are unused for resident ones. A failed
  // RangeCheck gives Cause::kBadValue. On any failure the other outputs are left as they were.
  virtual absl::StatusOr<RunOutcome> Run(std::span<const std::byte* const> inputs,
                                         std::span<std::byte* const> outputs) = 0;
  virtual absl::StatusOr<PlanReport> Report(const ReportDetail& detail) = 0;
  // About what dropping it would free, on the host and the device together.
  virtual int64_t own_bytes() const { return 0; }
};

using Compiler = std::function<absl::StatusOr<std::unique_ptr<Executable>>(Graph graph)>;

// How an engine has come by its programs.
struct ProgramCounts {
  int compiled = 0;
  int loaded = 0;  // From the cache on disk.
};

// What it costs to hand work to a device. The defaults are a discrete GPU's.
struct DeviceCosts {
  double round_trip_seconds = 60e-6;
  double dispatch_seconds = 3e-6;
  double copied_bytes_per_second = 4e9;
};

// The rates of a large matrix product and of a large copy.
struct DevicePeaks {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

// Thread-safe, and outlives its executables.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual const DeviceInfo& device() const = 0;
  // Null for an engine that has no driver.
  virtual Device* driver() { return nullptr; }
  // Measured when first asked for.
  virtual DeviceCosts costs() { return {}; }
  virtual absl::StatusOr<DevicePeaks> MeasurePeaks() { return DevicePeaks(); }
  virtual absl::StatusOr<std::unique_ptr<Executable>> Compile(Graph graph) = 0;
  // Compiles programs that serve a model at any size, of which `samples` are some, and gives what
  // plans with those. That is for one thread at a time.
  virtual absl::StatusOr<Compiler> CompilerForAnySize(std::span<Graph> /*samples*/) {
    return std::bind_front(&Engine::Compile, this);
  }
  // What later processes are to know of how the programs on disk were made. Only an engine that
  // prepares those keeps a note.
  virtual void KeepNote(const Digest& /*key*/, absl::string_view /*text*/) {}
  virtual std::optional<std::string> FindNote(const Digest& /*key*/) { return std::nullopt; }
  virtual ProgramCounts program_counts() { return {}; }
  // How many bytes of weights have gone to the device so far.
  virtual int64_t uploaded_bytes() = 0;
  // The device memory that all plans now have for their intermediate tensors.
  virtual int64_t shared_arena_bytes() { return 0; }
  // How many searches for faster kernels have run out of time.
  virtual int unfinished_searches() const { return 0; }
  // Whether one has stopped because the machine was too busy to time kernels.
  virtual bool too_busy_to_tune() const { return false; }
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_ENGINE_ENGINE_H_
