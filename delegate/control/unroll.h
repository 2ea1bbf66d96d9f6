#ifndef LITEGPU_DELEGATE_CONTROL_UNROLL_H_
#define LITEGPU_DELEGATE_CONTROL_UNROLL_H_

// A loop whose iterations are known while planning is lowered once for each. What it picks by a
// counter is then a view, and the rows that it puts into a list are written in place, so a step of
// a recurrent cell is one dispatch. A long loop is unrolled only for a chunk of iterations, which
// repeats.

#include <cstdint>

#include "delegate/control/loop_body.h"

namespace litegpu {

// Gives the state after `iterations` iterations. Fails with IsUnknownValue if shapes differ among
// chunks.
absl::StatusOr<Tensors> UnrollLoop(LoopBody& loop, const Tensors& state, int64_t iterations);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CONTROL_UNROLL_H_
