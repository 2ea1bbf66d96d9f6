#ifndef LITEGPU_COMMON_RUNTIME_WATCHDOG_H_
#define LITEGPU_COMMON_RUNTIME_WATCHDOG_H_

// Drivers reset a GPU whose job has run for half a second. Long work is therefore cut into
// submissions, by the time that one cost model plans for it.

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/graph/graph.h"

namespace litegpu {

// A fifth of the drivers' limit, since the model is rough and GPUs are shared and throttled.
inline constexpr double kSubmissionSeconds = 0.1;

struct Speed {
  double Seconds(double flops, double bytes) const {
    return flops / flops_per_second + bytes / bytes_per_second;
  }
  // With the time that it takes to start.
  double Seconds(const Dispatch& dispatch) const;
  // Whether a watchdog might kill it, were the model far off.
  bool IsLong(const Dispatch& dispatch) const;
  // Half of a submission, which leaves the other half for the dispatch's memory traffic.
  double MostDispatchFlops() const { return flops_per_second * kSubmissionSeconds / 2; }

  double flops_per_second;
  double bytes_per_second;
};

// How much longer than usual to wait for this much work, before a device counts as hung.
std::chrono::milliseconds ExtraTimeout(double flops);

// Is shown dispatches in their order.
class SubmissionCutter {
 public:
  explicit SubmissionCutter(const Speed& speed) : speed_(speed) {}
  // Whether this one begins another submission.
  bool CutsBefore(const Dispatch& dispatch);

 private:
  Speed speed_;
  double filled_ = 0;
};

struct PlannedTime {
  double seconds;
  int submission;
};

// One for each dispatch. Only a submission of a single dispatch can pass kSubmissionSeconds.
std::vector<PlannedTime> PlanSubmissions(std::span<const Dispatch> dispatches, const Speed& speed);

// Knows a device's speed as well as a graph needs it known. Thread-safe.
class Speedometer {
 public:
  // Gives operations a second.
  using Measure = std::function<absl::StatusOr<double>(const Speed& prior)>;

  // With a null `measure`, the prior is all there is.
  Speedometer(const Speed& prior, Measure measure) : prior_(prior), measure_(std::move(measure)) {}

  const Speed& prior() const { return prior_; }
  // Measures for the first graph that would be at risk if the prior were far off.
  absl::StatusOr<Speed> For(const Graph& graph);

 private:
  Speed prior_;
  Measure measure_;
  std::mutex mutex_;
  std::optional<Speed> measured_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_WATCHDOG_H_
