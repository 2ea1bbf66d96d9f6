#ifndef LITEGPU_COMMON_GRAPH_WORK_H_
#define LITEGPU_COMMON_GRAPH_WORK_H_

#include <cstdint>

#include "common/graph/graph.h"

namespace litegpu {

// About how many arithmetic operations `op` takes; a multiply-add is two.
double Flops(const Op& op);

// At most how often the functions in `expression` go round their loops, for a vector of four.
int64_t LoopRounds(const Expression& expression);

// The most of its source that a gather reads.
double PickedShare(const Gather& gather);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_WORK_H_
