#ifndef LITEGPU_COMMON_RUNTIME_LOOP_RECORDING_H_
#define LITEGPU_COMMON_RUNTIME_LOOP_RECORDING_H_

// A driver replays only straight runs of launches. So commands with loops are cut into such
// segments, and after each the host reads one integer to learn which comes next. A short loop of a
// fixed number of iterations cuts nothing: its launches are repeated within the segment.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "common/device/device.h"
#include "common/graph/loop.h"
#include "common/runtime/watchdog.h"

namespace litegpu {

// How the launches of some commands repeat. It must outlive their recordings.
struct LoopLayout {
  // Adds the range of a loop's control to the commands' outputs, once all others are there.
  void AddControl(ValueId control, const Range& range, Commands& commands);

  std::vector<Loop> loops;
  // One for each launch.
  std::span<const Dispatch> dispatches;
  Speed speed = {};
  // The place of each control among the outputs.
  std::map<ValueId, size_t> controls = {};

  // The output that has the guards' records. A value that has left its range might keep a loop from
  // ending, so `guards_hold` judges those of the launches before it. If not, the run ends there.
  size_t guards = 0;
  std::function<bool(const std::byte* records, size_t launches)> guards_hold = nullptr;

  // Records one segment, whose launches have these positions among all.
  std::function<absl::StatusOr<std::unique_ptr<Recording>>(const Commands&,
                                                           std::span<const size_t> positions)>
      record = nullptr;
};

// Its Run fails with Cause::kInterrupted once it is cancelled, and its Time adds up the iterations.
absl::StatusOr<std::unique_ptr<Recording>> RecordLoops(const Commands& commands,
                                                       const LoopLayout& layout);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_LOOP_RECORDING_H_
