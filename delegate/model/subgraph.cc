#include "delegate/model/subgraph.h"

#include <algorithm>

#include "absl/strings/escaping.h"

namespace litegpu {

std::string TensorLabel(const Subgraph& subgraph, int tensor) {
  return absl::StrCat("tensor ", tensor, " '", absl::Utf8SafeCEscape(subgraph.tensors[tensor].name),
                      "'");
}

std::string NodeLabel(const Subgraph& subgraph, int node) {
  return absl::StrCat("node ", node, " (", absl::Utf8SafeCEscape(subgraph.nodes[node].op), ")");
}

bool HostLacksAnyOf(const Node& node) {
  return node.host_lacks || std::ranges::any_of(node.bodies, [](const auto& body) {
           return std::ranges::any_of(body->nodes, HostLacksAnyOf);
         });
}

bool MayDecideShapes(const TensorInfo& info, const Shape& shape) {
  constexpr int64_t kMostElements = 8;
  const bool integers = info.type == DataType::kInt32 || info.type == DataType::kInt64 ||
                        info.type == DataType::kBool;
  return integers && !info.quantized() && !info.list && CheckShape(shape).ok() &&
         ElementCount(shape) <= kMostElements;
}

std::vector<int> ConstantProducers(const Subgraph& subgraph) {
  std::vector<int> producers(subgraph.tensors.size(), -1);
  for (const int index : subgraph.plan) {
    const Node& node = subgraph.nodes[index];
    if ((!node.Is(builtin::kDequantize) && !node.Is(builtin::kDensify)) ||
        node.inputs.size() != 1 || node.outputs.size() != 1)
      continue;
    const int source = node.inputs[0];
    if (source < 0 || node.outputs[0] < 0) continue;
    // Only a DENSIFY may come first, which keeps chains short.
    const bool densified = producers[source] >= 0 &&
                           subgraph.nodes[producers[source]].Is(builtin::kDensify) &&
                           node.Is(builtin::kDequantize);
    if (subgraph.tensors[source].constant != nullptr || densified)
      producers[node.outputs[0]] = index;
  }
  return producers;
}

}  // namespace litegpu
