#ifndef LITEGPU_COMMON_KERNELS_SIBLINGS_H_
#define LITEGPU_COMMON_KERNELS_SIBLINGS_H_

#include <vector>

#include "common/graph/graph.h"

namespace litegpu {

// Siblings are GEMMs of one source, as Q, K and V are. They all take the kernel and tiling of the
// largest, so that their groups are alike and they can share a dispatch. This gives that op for
// each op that has siblings, and else null.
std::vector<const Op*> LargestSiblings(const Graph& graph);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_SIBLINGS_H_
