#ifndef LITEGPU_COMMON_PASSES_BLOCKS_H_
#define LITEGPU_COMMON_PASSES_BLOCKS_H_

// A block is a run of ops in which no loop begins or ends. Passes see one block at a time, as a
// graph of its own, so none of them knows of loops.

#include "absl/functional/function_ref.h"
#include "common/graph/graph.h"

namespace litegpu {

// Drops the ops that nothing depends on, and has `optimize` rewrite each block of the rest.
void OptimizeBlocks(Graph& graph, absl::FunctionRef<void(Graph&)> optimize);

// Has an iteration write a carried value where it lies, if nothing reads the old one after that.
void ElideLoopCopies(Graph& graph);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PASSES_BLOCKS_H_
