#ifndef LITEGPU_DELEGATE_HOST_NODE_TABLE_H_
#define LITEGPU_DELEGATE_HOST_NODE_TABLE_H_

// What the host's node table tells of a subgraph without reading it. It also has the nodes that a
// delegate has replaced.

#include <vector>

#include "delegate/host/abi.h"
#include "delegate/ops/variable_uses.h"

namespace litegpu::host {

bool LacksAnyKernel(Context& context);
// Itself, or in the bodies of its nodes.
bool MayUseVariables(Context& context);

// Those that may have a value elsewhere: a delegate has taken their handle's node, or the host has
// prepared it.
std::vector<VariableName> VariablesInUse(Context& context);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_NODE_TABLE_H_
