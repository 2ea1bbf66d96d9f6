#include "delegate/claiming.h"

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "common/engine/reference_engine.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/tensors.h"
#include "delegate/ops/variables.h"

namespace litegpu {

Capabilities OfTheReference(const Session& session) {
  return session.CapabilitiesOf(ReferenceEngine());
}

PartitionRequest RequestFor(const Session& session, const absl::StatusOr<Engine*>& engine,
                            host::Context& context,
                            const std::shared_ptr<const Subgraph>& subgraph) {
  PartitionRequest request{
      subgraph, engine.ok() ? session.CapabilitiesOf(**engine) : OfTheReference(session)};
  if (session.options().fall_back) request.of_the_reference = OfTheReference(session);
  request.outputs_are_buffers = session.model_buffers().Serves(context) && !host::CallerOf(context);
  if (!engine.ok()) {
    request.no_device = "there is no device";
  } else if (!session.options().place_all) {
    request.weigh = [device = *engine](const Work& work) {
      return Weigh(work, device->costs(), device->device());
    };
    request.caller = host::CallerOf(context);
  }
  request.preview =
      [&context, subgraph](std::span<const int> nodes) -> absl::StatusOr<std::vector<Partition>> {
    ASSIGN_OR_RETURN(const std::span<const host::DelegateParams> partitions,
                     host::Preview(context, nodes));
    std::vector<Partition> previews;
    for (const host::DelegateParams& one : partitions)
      previews.push_back(MakePartition(subgraph, one.nodes->items(), one.outputs->items()));
    return previews;
  };
  return request;
}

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
