#ifndef LITEGPU_DELEGATE_CLAIMING_H_
#define LITEGPU_DELEGATE_CLAIMING_H_

// What follows from the partitioner's claim.

#include "delegate/host/abi.h"
#include "delegate/partition/partitioner.h"

namespace litegpu {

// A CompiledModel may be given one buffer as both an input and an output, which the host's own
// nodes would overwrite while it is still to be read. These unclaimed nodes write outputs that are
// like an input, so they need a kernel of ours that watches for that.
std::vector<int> WritersOfPossibleState(const Subgraph& subgraph, const Claim& claim);

// The inputs and outputs that only `nodes` use. A CompiledModel may hand us their buffers, and so
// tell their real sizes. Inputs of dynamic shape are left out: it sizes their buffers before we
// hear of a resize.
std::set<int> TensorsToOffer(const Subgraph& subgraph, const std::set<int>& nodes);

// Such a subgraph runs once and needs no kernel, so reports count it as part of its CALL_ONCE.
bool OnlyStartsVariables(host::Context& context, const Subgraph& subgraph, const Claim& claim);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CLAIMING_H_
