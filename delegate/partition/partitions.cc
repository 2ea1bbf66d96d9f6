#include "delegate/partition/partitions.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/partition/bindings.h"
#include "delegate/lowering/op_spec.h"
#include "delegate/ops/row_update.h"
#include "delegate/ops/variables.h"

namespace litegpu {

namespace {

std::vector<int> TensorsOf(const Node& node) {
  std::vector<int> tensors = node.inputs;
  tensors.insert(tensors.end(), node.outputs.begin(), node.outputs.end());
  std::erase(tensors, Node::kAbsent);
  return tensors;
}

}  // namespace

std::optional<int64_t> VariableBytes(const Subgraph& subgraph, int node) {
  std::optional<int64_t> most;
  for (const int tensor : TensorsOf(subgraph.nodes[node])) {
    if (const auto& variable = subgraph.tensors[tensor].variable)
      most = std::max(most.value_or(0), variable->contents.bytes());
  }
  return most;
}

std::vector<int> ListsOf(const Subgraph& subgraph, int node) {
  std::vector<int> lists = TensorsOf(subgraph.nodes[node]);
  std::erase_if(lists, [&](int tensor) { return !subgraph.tensors[tensor].list; });
  return lists;
}

bool IsBeyondTheHost(const Subgraph& subgraph, int node) {
  return HostLacksAnyOf(subgraph.nodes[node]) || VariableBytes(subgraph, node) ||
         !ListsOf(subgraph, node).empty();
}

bool OnlyXnnpackRuns(const Node& node) {
  return node.host_lacks && node.spec != nullptr && node.spec->xnnpack_runs;
}

Partition MakePartition(std::shared_ptr<const Subgraph> subgraph, std::span<const int> listed_nodes,
                        std::span<const int> listed_outputs) {
  const auto is_idle = [&](int tensor) {
    return tensor >= 0 && (subgraph->tensors[tensor].is_handle ||
                           (subgraph->tensors[tensor].constant_producer >= 0 &&
                            !std::ranges::binary_search(subgraph->outputs, tensor)));
  };
  std::set<int> inputs;
  std::set<int> outputs(listed_outputs.begin(), listed_outputs.end());
  std::erase_if(outputs, [&](int tensor) { return tensor < 0 || is_idle(tensor); });
  std::set<int> made = {Node::kAbsent};
  std::vector<int> nodes;
  for (const int index : listed_nodes) {
    const Node& node = subgraph->nodes[index];
    if (node.Is(builtin::kVarHandle) || (!node.outputs.empty() && is_idle(node.outputs[0])))
      continue;
    nodes.push_back(index);
    for (const int tensor : node.inputs) {
      if (!made.contains(tensor) && subgraph->tensors[tensor].constant == nullptr &&
          subgraph->tensors[tensor].constant_producer < 0)
        inputs.insert(tensor);
    }
    for (const int tensor : node.outputs) {
      made.insert(tensor);
      if (tensor >= 0 && subgraph->tensors[tensor].is_variable) outputs.insert(tensor);
    }
  }
  return {
      std::move(subgraph), nodes, {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
}

std::vector<int> WithoutVariables(const Subgraph& subgraph, std::vector<int> tensors) {
  std::erase_if(tensors, [&](int tensor) { return subgraph.tensors[tensor].is_variable; });
  return tensors;
}

std::vector<bool> ReadLater(const Partition& partition) {
  const Subgraph& subgraph = *partition.subgraph;
  const std::set<int> inside(partition.nodes.begin(), partition.nodes.end());
  std::vector<bool> needed(subgraph.tensors.size());
  std::vector<bool> read_later(subgraph.tensors.size());
  const auto is_needed = [&](int tensor) {
    return tensor >= 0 && needed[tensor] && !subgraph.tensors[tensor].is_variable;
  };
  for (auto index = subgraph.order.rbegin(); index != subgraph.order.rend(); ++index) {
    const Node& node = subgraph.nodes[*index];
    const bool not_later = inside.contains(*index) || std::ranges::any_of(node.outputs, is_needed);
    for (const int tensor : node.inputs) {
      if (tensor >= 0) (not_later ? needed : read_later)[tensor] = true;
    }
  }
  return read_later;
}

bool OnlyMovesVariables(const Partition& partition) {
  return std::ranges::all_of(
      partition.nodes, [&](int node) { return IsVariableOp(partition.subgraph->nodes[node]); });
}

Partition WithRowUpdates(Partition partition) {
  const auto fused = FuseRowUpdates(*partition.subgraph, partition.nodes, partition.outputs);
  if (fused.size() == partition.nodes.size()) return partition;
  auto rewritten = std::make_shared<Subgraph>(*partition.subgraph);
  partition.nodes.clear();
  for (const auto& [index, node] : fused)
    rewritten->nodes[partition.nodes.emplace_back(index)] = node;
  partition.subgraph = std::move(rewritten);
  return partition;
}

}  // namespace litegpu
