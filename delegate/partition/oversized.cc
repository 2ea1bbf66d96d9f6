#include "delegate/partition/oversized.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/lowering/stage.h"
#include "common/passes/passes.h"

namespace litegpu {

namespace {

// Sets of nodes that pass oversized tensors to each other, each in order.
std::vector<std::vector<int>> LinkedByOversized(const Subgraph& subgraph,
                                                const std::vector<int>& nodes, int64_t limit) {
  std::vector<std::vector<int>> sets;
  for (const int node : nodes) {
    const auto feeds = [&](int earlier) {
      return std::ranges::any_of(subgraph.nodes[earlier].outputs, [&](int tensor) {
        const TensorInfo& info = subgraph.tensors[tensor];
        return std::ranges::count(subgraph.nodes[node].inputs, tensor) > 0 &&
               ByteCount(info.type, ElementCount(info.shape)) > limit;
      });
    };
    std::vector<int> joined;
    for (std::vector<int>& set : sets) {
      if (std::ranges::none_of(set, feeds)) continue;
      joined.insert(joined.end(), set.begin(), set.end());
      set.clear();
    }
    joined.push_back(node);
    std::erase(sets, std::vector<int>());
    sets.push_back(std::move(joined));
  }
  return sets;
}

bool StoresWithinBindings(const std::shared_ptr<const Subgraph>& subgraph,
                          const std::vector<int>& nodes, const Capabilities& capabilities) {
  // Nearly every device has so many. On another, planning fails and the host takes over.
  constexpr int kBindings = 8;
  std::set<int> read_outside(subgraph->outputs.begin(), subgraph->outputs.end());
  for (const int node : subgraph->order) {
    const std::vector<int>& inputs = subgraph->nodes[node].inputs;
    if (std::ranges::count(nodes, node) == 0) read_outside.insert(inputs.begin(), inputs.end());
  }
  const Partition together = {
      .subgraph = subgraph, .nodes = nodes, .outputs = {read_outside.begin(), read_outside.end()}};
  absl::StatusOr<Stage> stage = LowerStage(together, 0, capabilities, [&](int tensor) {
    return InputValue{subgraph->tensors[tensor].shape};
  });
  if (!stage.ok() || stage->end < nodes.size()) return false;
  Graph& graph = stage->graph;
  Optimize(graph, {.max_bindings = kBindings});
  std::vector<ValueId> stored = graph.outputs;
  for (Op& op : graph.ops)
    op.ForEachOperand([&](const Operand& operand) { stored.push_back(operand.value); });
  return std::ranges::all_of(stored, [&](ValueId value) {
    return graph.values[value].bytes() <= capabilities.tensor_bytes;
  });
}

}  // namespace

std::vector<int> FreedByFusion(const std::shared_ptr<const Subgraph>& subgraph,
                               const std::vector<int>& nodes, const Capabilities& capabilities) {
  std::vector<int> freed;
  for (const std::vector<int>& set :
       LinkedByOversized(*subgraph, nodes, capabilities.tensor_bytes)) {
    if (StoresWithinBindings(subgraph, set, capabilities))
      freed.insert(freed.end(), set.begin(), set.end());
  }
  return freed;
}

}  // namespace litegpu
