#ifndef LITEGPU_DELEGATE_OPS_INDEX_LISTS_H_
#define LITEGPU_DELEGATE_OPS_INDEX_LISTS_H_

#include "common/builder/ops/size.h"
#include "delegate/model/nodes.h"

namespace litegpu {

// What the nodes that put a short list of indices together tell of each element, as in
// `4 * counter + 1`. The symbols are tensors of one element. Empty if the nodes are not understood.
Sizes IndexList(const Subgraph& subgraph, int tensor, int depth = 0);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_INDEX_LISTS_H_
