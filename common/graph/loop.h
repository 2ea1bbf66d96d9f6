#ifndef LITEGPU_COMMON_GRAPH_LOOP_H_
#define LITEGPU_COMMON_GRAPH_LOOP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/graph/expression.h"

namespace litegpu {

// Steps that run several times: ops of a graph, or dispatches of a plan. One run of them is a
// iteration. A branch is a loop of one iteration or none.
//
// A carried value is one that an iteration leaves to the next. Unlike other values it is written
// more than once: before the loop, and by each iteration.
struct Loop {
  enum class Kind {
    kFixed,        // It makes `iterations` iterations.
    kCounted,      // As many as `control` says when it begins, and at most `iterations`.
    kConditional,  // One more whenever `control`, which is carried, is not 0.
  };

  Kind kind = Kind::kFixed;
  int64_t iterations = INT32_MAX;
  // One int32, which is all that the host reads.
  ValueId control = -1;

  // Positions of steps. Those from `copies` on only copy into carried values.
  size_t begin = 0;
  size_t copies = 0;
  size_t end = 0;
  std::vector<Loop> inner = {};
};

// Goes once through the steps from `begin` to `end`, among which are `loops`.
absl::Status WalkSteps(size_t begin, size_t end, std::span<const Loop> loops,
                       absl::FunctionRef<void(size_t step)> visit_step,
                       absl::FunctionRef<absl::Status(const Loop&)> visit_loop);

// Visits each loop before those inside it.
void ForEachLoop(std::span<const Loop> loops, absl::FunctionRef<void(const Loop&)> visit);

// For when steps have been added or removed. `positions` has the new place of each old position,
// that of the end included.
void MoveLoops(std::span<Loop> loops, std::span<const size_t> positions);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_LOOP_H_
