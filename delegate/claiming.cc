#include "delegate/claiming.h"

#include <algorithm>
#include <set>
#include <vector>

#include "delegate/host/subgraph_facts.h"
#include "delegate/ops/variables.h"

namespace litegpu {

std::vector<int> WritersOfPossibleState(const Subgraph& subgraph, const Claim& claim) {
  const auto may_be_state = [&](int tensor) {
    if (!std::ranges::binary_search(subgraph.outputs, tensor)) return false;
    const TensorInfo& output = subgraph.tensors[tensor];
    return output.flaw.empty() && std::ranges::any_of(subgraph.inputs, [&](int other) {
             const TensorInfo& input = subgraph.tensors[other];
             return input.flaw.empty() && input.type == output.type &&
                    ElementCount(input.shape) == ElementCount(output.shape);
           });
  };
  // The host updates a KV cache in place, rightly and at far less cost.
  const auto updates_in_place = [&](const Node& node) {
    if (!node.Is(builtin::kDynamicUpdateSlice) || node.inputs.empty() ||
        !std::ranges::binary_search(subgraph.inputs, node.inputs[0]))
      return false;
    return std::ranges::count_if(subgraph.order, [&](int reader) {
             return std::ranges::count(subgraph.nodes[reader].inputs, node.inputs[0]) > 0;
           }) == 1;
  };
  std::vector<int> writers;
  std::ranges::copy_if(subgraph.order, std::back_inserter(writers), [&](int index) {
    const Node& node = subgraph.nodes[index];
    return !claim.reasons[index].empty() && node.code != host::kDelegateCode &&
           std::ranges::any_of(node.outputs, may_be_state) && !updates_in_place(node) &&
           !IsBeyondTheHost(subgraph, index);
  });
  return writers;
}

std::set<int> TensorsToOffer(const Subgraph& subgraph, const std::set<int>& nodes) {
  std::set<int> offered(subgraph.inputs.begin(), subgraph.inputs.end());
  std::erase_if(offered, [&](int tensor) { return subgraph.tensors[tensor].dynamic_shape; });
  offered.insert(subgraph.outputs.begin(), subgraph.outputs.end());
  for (const int node : subgraph.order) {
    if (nodes.contains(node)) continue;
    for (const int tensor : subgraph.nodes[node].inputs) offered.erase(tensor);
    for (const int tensor : subgraph.nodes[node].outputs) offered.erase(tensor);
  }
  return offered;
}

bool OnlyStartsVariables(host::Context& context, const Subgraph& subgraph, const Claim& claim) {
  const auto is_ours = [&](int node) {
    return IsVariableOp(subgraph.nodes[node]) && claim.reasons[node].empty();
  };
  return std::ranges::all_of(subgraph.order, is_ours) && host::RunsOnce(context);
}

}  // namespace litegpu
