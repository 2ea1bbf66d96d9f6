#ifndef LITEGPU_DELEGATE_PARTITION_OVERSIZED_H_
#define LITEGPU_DELEGATE_PARTITION_OVERSIZED_H_

#include <memory>
#include <vector>

#include "common/lowering/lowering.h"

namespace litegpu {

// Of `nodes`, which are in order and have tensors above a binding, those whose plans would not
// store them. Fusion removes the scores of an attention, for one.
std::vector<int> FreedByFusion(const std::shared_ptr<const Subgraph>& subgraph,
                               const std::vector<int>& nodes, const Capabilities& capabilities);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_OVERSIZED_H_
