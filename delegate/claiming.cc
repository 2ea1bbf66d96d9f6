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
                            host::Context& context, const SharedSubgraph& shared) {
  PartitionRequest request{
      shared, engine.ok() ? session.CapabilitiesOf(**engine) : OfTheReference(session)};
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
      [&context](std::span<const int> nodes) -> absl::StatusOr<std::vector<PartitionPreview>> {
    ASSIGN_OR_RETURN(const std::span<const host::DelegateParams> partitions,
                     host::Preview(context, nodes));
    std::vector<PartitionPreview> previews;
    for (const host::DelegateParams& one : partitions)
      previews.push_back(
          {host::ToVector(one.nodes), host::ToVector(one.inputs), host::ToVector(one.outputs)});
    return previews;
  };
  return request;
}

absl::Status OfferBuffers(const Session& session, host::Context& context, SharedSubgraph& shared,
                          const Claim& claim) {
  const Subgraph& subgraph = shared.subgraph;
  std::set<int> offered(subgraph.inputs.begin(), subgraph.inputs.end());
  offered.insert(subgraph.outputs.begin(), subgraph.outputs.end());
  std::vector<bool> claimed(subgraph.nodes.size());
  for (const int node : claim.nodes) claimed[node] = true;
  for (const int node : subgraph.plan) {
    if (claimed[node]) continue;
    for (const int tensor : subgraph.nodes[node].inputs) offered.erase(tensor);
    for (const int tensor : subgraph.nodes[node].outputs) offered.erase(tensor);
  }
  for (const int tensor : offered) {
    const TensorInfo& info = subgraph.tensors[tensor];
    const bool open = shared.open_tensors[tensor];
    if (info.constant != nullptr || context.tensors[tensor].bytes == 0 ||
        (open && std::ranges::binary_search(subgraph.inputs, tensor)))
      continue;
    // Bfloat16 is converted on the host.
    if (info.type == DataType::kBfloat16 && !open) continue;
    if (open) shared.offered_outputs.insert(tensor);
    using enum ModelBuffers::Creates;
    RETURN_IF_ERROR(session.model_buffers().Offer(context, tensor, open ? kCpuMemory : kResident));
  }
  return absl::OkStatus();
}

bool OnlyStartsVariables(host::Context& context, const Subgraph& subgraph, const Claim& claim) {
  const auto is_ours = [&](int node) {
    return IsVariableOp(subgraph.nodes[node]) && claim.reasons[node].empty();
  };
  return std::ranges::all_of(subgraph.plan, is_ours) && host::RunsOnce(context);
}

}  // namespace litegpu
