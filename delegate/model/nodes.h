#ifndef LITEGPU_DELEGATE_MODEL_NODES_H_
#define LITEGPU_DELEGATE_MODEL_NODES_H_

// What follows from LiteRT's ops in a subgraph.

#include "common/lowering/subgraph.h"
#include "delegate/model/op_code.h"

namespace litegpu {

inline bool IsControlFlow(const Node& node) {
  return node.Is(builtin::kWhile) || node.Is(builtin::kIf);
}

// Whether the host has no kernel for the node, or for one in its bodies.
bool HostLacksAnyOf(const Node& node);

// The index of the node that writes the tensor.
std::optional<int> ProducerOf(const Subgraph& subgraph, int tensor);

// Sets each tensor's `constant_producer`: a DEQUANTIZE or a DENSIFY.
void MarkConstantProducers(Subgraph& subgraph);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_MODEL_NODES_H_
