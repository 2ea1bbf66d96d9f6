#include "common/runtime/watchdog.h"

#include <algorithm>
#include <cmath>

#include "common/graph/work.h"

namespace litegpu {

std::vector<PlannedTime> PlanSubmissions(std::span<const Dispatch> dispatches, const Speed& speed) {
  // What a small board takes to start a dispatch. It counts in long unrolled recurrences.
  constexpr double kLaunchSeconds = 20e-6;
  std::vector<PlannedTime> times;
  int submission = 0;
  double filled = 0;
  for (const Dispatch& dispatch : dispatches) {
    const double seconds = kLaunchSeconds + speed.Seconds(dispatch.flops, dispatch.bytes);
    if (filled > 0 && filled + seconds > kSubmissionSeconds) {
      ++submission;
      filled = 0;
    }
    filled += seconds;
    times.push_back({seconds, submission});
  }
  return times;
}

absl::StatusOr<Speed> Speedometer::For(const Graph& graph) {
  // A graph this short escapes the watchdog on a device a hundred times slower than the prior.
  constexpr double kHarmlessSeconds = 0.005;
  double flops = 0;
  for (const Op& op : graph.ops) flops += Flops(op);
  if (!measure_ || prior_.Seconds(flops, 0) <= kHarmlessSeconds) return prior_;

  const std::lock_guard lock(mutex_);
  if (measured_) return *measured_;
  const absl::StatusOr<double> rate = measure_(prior_);
  if (EndsPlanning(rate.status())) return rate.status();
  // The graph itself may need neither the memory nor the program that this lacked.
  if (!rate.ok()) return prior_;
  // In powers of two, so that noise seldom changes the parts, and with them the cached programs.
  const double factor = std::exp2(std::floor(std::log2(*rate / prior_.flops_per_second)));
  return measured_.emplace(
      Speed{prior_.flops_per_second * factor, prior_.bytes_per_second * std::min(factor, 1.0)});
}

}  // namespace litegpu
