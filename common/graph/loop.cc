#include "common/graph/loop.h"

#include "common/base/status.h"

namespace litegpu {

absl::Status WalkSteps(size_t begin, size_t end, std::span<const Loop> loops,
                       absl::FunctionRef<void(size_t step)> visit_step,
                       absl::FunctionRef<absl::Status(const Loop&)> visit_loop) {
  for (const Loop& loop : loops) {
    for (; begin < loop.begin; ++begin) visit_step(begin);
    RETURN_IF_ERROR(visit_loop(loop));
    begin = loop.end;
  }
  for (; begin < end; ++begin) visit_step(begin);
  return absl::OkStatus();
}

void ForEachLoop(std::span<const Loop> loops, absl::FunctionRef<void(const Loop&)> visit) {
  for (const Loop& loop : loops) {
    visit(loop);
    ForEachLoop(loop.inner, visit);
  }
}

void MoveLoops(std::span<Loop> loops, std::span<const size_t> positions) {
  for (Loop& loop : loops) {
    for (size_t* position : {&loop.begin, &loop.copies, &loop.end})
      *position = positions[*position];
    MoveLoops(loop.inner, positions);
  }
}

}  // namespace litegpu
