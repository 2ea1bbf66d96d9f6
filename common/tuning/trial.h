#ifndef LITEGPU_COMMON_TUNING_TRIAL_H_
#define LITEGPU_COMMON_TUNING_TRIAL_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/engine/engine.h"
#include "common/kernels/scheduler.h"

namespace litegpu {

// Builds a graph that has been through the passes.
using Builder =
    std::function<absl::StatusOr<std::unique_ptr<Executable>>(Graph graph, const Chooser& chooser)>;

// Compiles programs that later builds will need, on all cores.
using Precompiler = std::function<void(std::span<const Dispatch> dispatches)>;

// Runs a graph on seeded inputs, to check and time ways of computing it.
class Trial {
 public:
  Trial(Graph graph, Builder builder);

  // Builds and runs once. The first build's results are what later ones must match.
  absl::StatusOr<std::unique_ptr<Executable>> Build(const Chooser& chooser);
  // For a whole model, in which rounding differences may grow or flip an index.
  void ForgetResults() { expected_.reset(); }
  // The seconds of one inference, copies included.
  absl::StatusOr<double> WallSeconds(Executable& executable);
  const Graph& graph() const { return graph_; }

 private:
  absl::Status Run(Executable& executable);
  bool Matches() const;

  Graph graph_;
  Builder builder_;
  std::vector<std::vector<std::byte>> inputs_;
  std::vector<std::vector<std::byte>> outputs_;
  std::optional<std::vector<std::vector<std::byte>>> expected_;
};

// The seconds that the dispatches take on the device, with `dispatch_seconds` for each.
absl::StatusOr<double> DeviceSeconds(Executable& executable, double dispatch_seconds);

// The sample that this share of them are below.
double Quantile(std::vector<double> samples, double share);
inline double Median(std::vector<double> samples) { return Quantile(std::move(samples), 0.5); }

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_TRIAL_H_
