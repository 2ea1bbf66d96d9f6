#include "common/runtime/watchdog.h"

#include <algorithm>
#include <cmath>

#include "common/graph/work.h"

namespace litegpu {

namespace {

// Work this short escapes the watchdog on a device a hundred times slower than planned.
constexpr double kHarmlessSeconds = 0.005;

}  // namespace

double Speed::Seconds(const Dispatch& dispatch) const {
  // What a small board takes to start a dispatch. It counts in long recurrences.
  constexpr double kLaunchSeconds = 20e-6;
  return kLaunchSeconds + Seconds(dispatch.flops, dispatch.bytes);
}

bool Speed::IsLong(const Dispatch& dispatch) const {
  // A few threads that wait for memory in each round of a loop are slow with little work.
  constexpr double kRoundSeconds = 1e-6;
  return std::max(Seconds(dispatch), static_cast<double>(dispatch.rounds) * kRoundSeconds) >
         kHarmlessSeconds;
}

// No device takes a microsecond for a hundred operations.
std::chrono::milliseconds ExtraTimeout(double flops) {
  return std::chrono::milliseconds(static_cast<int64_t>(flops * 1e-5));
}

bool SubmissionCutter::CutsBefore(const Dispatch& dispatch) {
  const double seconds = speed_.Seconds(dispatch);
  const bool cuts = filled_ > 0 && filled_ + seconds > kSubmissionSeconds;
  filled_ = cuts ? seconds : filled_ + seconds;
  return cuts;
}

std::vector<PlannedTime> PlanSubmissions(std::span<const Dispatch> dispatches, const Speed& speed) {
  std::vector<PlannedTime> times;
  SubmissionCutter cutter(speed);
  int submission = 0;
  for (const Dispatch& dispatch : dispatches) {
    if (cutter.CutsBefore(dispatch)) ++submission;
    times.push_back({speed.Seconds(dispatch), submission});
  }
  return times;
}

absl::StatusOr<Speed> Speedometer::For(const Graph& graph) {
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
