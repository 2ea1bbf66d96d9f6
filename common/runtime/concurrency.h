#ifndef LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_
#define LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_

#include <cstddef>
#include <span>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/graph/graph.h"

namespace litegpu {

// Sorts dispatches into levels, within which none depends on another, so that they can share a
// barrier or be fused. Those of op i are from `positions[i]` to the next. For a graph with no
// loops.
std::vector<std::vector<Dispatch>> IndependentLevels(const Graph& graph,
                                                     std::span<const size_t> positions,
                                                     std::vector<Dispatch> dispatches);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_
