#ifndef LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_
#define LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_

#include <vector>

#include "common/codegen/dispatch.h"
#include "common/graph/graph.h"

namespace litegpu {

// Moves small dispatches that do not depend on each other together, and marks them as
// `concurrent`. A barrier costs a GPU several times what such a dispatch does. For a graph
// with no loops.
void GroupIndependentDispatches(const Graph& graph, std::vector<Dispatch>& dispatches);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_CONCURRENCY_H_
