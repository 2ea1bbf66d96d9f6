#include "delegate/model/nodes.h"

#include <algorithm>

namespace litegpu {

bool HostLacksAnyOf(const Node& node) {
  return node.host_lacks || std::ranges::any_of(node.bodies, [](const auto& body) {
           return std::ranges::any_of(body->nodes, HostLacksAnyOf);
         });
}

std::optional<int> ProducerOf(const Subgraph& subgraph, int tensor) {
  const auto found = std::ranges::find_if(subgraph.order, [&](int node) {
    return std::ranges::count(subgraph.nodes[node].outputs, tensor) > 0;
  });
  return tensor != Node::kAbsent && found != subgraph.order.end() ? std::optional(*found)
                                                                  : std::nullopt;
}

void MarkConstantProducers(Subgraph& subgraph) {
  for (const int index : subgraph.order) {
    const Node& node = subgraph.nodes[index];
    if ((!node.Is(builtin::kDequantize) && !node.Is(builtin::kDensify)) ||
        node.inputs.size() != 1 || node.outputs.size() != 1 || node.inputs[0] < 0 ||
        node.outputs[0] < 0)
      continue;
    const TensorInfo& source = subgraph.tensors[node.inputs[0]];
    // Only a DENSIFY may come first, which keeps chains short.
    const bool densified = source.constant_producer >= 0 &&
                           subgraph.nodes[source.constant_producer].Is(builtin::kDensify) &&
                           node.Is(builtin::kDequantize);
    if (source.constant != nullptr || densified)
      subgraph.tensors[node.outputs[0]].constant_producer = index;
  }
}

}  // namespace litegpu
