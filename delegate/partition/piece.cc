#include "delegate/partition/piece.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "delegate/host/subgraph_facts.h"
#include "delegate/ops/row_update.h"
#include "delegate/ops/variables.h"

namespace litegpu {

SharedSubgraph SharedSubgraph::Of(const host::Context& context, Subgraph subgraph) {
  std::vector<int> constant_producers = ConstantProducers(subgraph);
  std::vector<bool> open_tensors = host::OpenTensors(context, subgraph);
  return {std::move(subgraph), std::move(constant_producers), std::move(open_tensors)};
}

bool SharedSubgraph::AnyOpen(std::span<const int> tensors) const {
  return std::ranges::any_of(tensors,
                             [&](int tensor) { return tensor >= 0 && open_tensors[tensor]; });
}

std::optional<int64_t> SharedSubgraph::VariableBytes(int node) const {
  std::optional<int64_t> most;
  for (const auto* tensors : {&subgraph.nodes[node].inputs, &subgraph.nodes[node].outputs}) {
    for (const int tensor : *tensors) {
      if (const auto found = variables.find(tensor); found != variables.end())
        most = std::max(most.value_or(0), found->second->contents.bytes());
    }
  }
  return most;
}

bool SharedSubgraph::UsesLists(int node) const {
  const auto is_list = [&](int tensor) { return tensor >= 0 && subgraph.tensors[tensor].list; };
  return std::ranges::any_of(subgraph.nodes[node].inputs, is_list) ||
         std::ranges::any_of(subgraph.nodes[node].outputs, is_list);
}

bool SharedSubgraph::IsBeyondTheHost(int node) const {
  return HostLacksAnyOf(subgraph.nodes[node]) || VariableBytes(node) || UsesLists(node);
}

Piece Piece::Of(std::shared_ptr<const SharedSubgraph> shared, std::span<const int> listed_nodes,
                std::span<const int> listed_outputs) {
  Piece piece{std::move(shared), {}, {}};
  const Subgraph& subgraph = piece.shared->subgraph;
  const auto is_written = [&](int tensor) {
    return tensor < 0 || piece.shared->constant_producers[tensor] < 0 ||
           std::ranges::binary_search(subgraph.outputs, tensor);
  };
  std::ranges::copy_if(listed_outputs, std::back_inserter(piece.outputs), is_written);
  std::ranges::copy_if(listed_nodes, std::back_inserter(piece.nodes),
                       [&](int node) { return is_written(subgraph.nodes[node].outputs[0]); });
  std::erase_if(piece.outputs, [&](int tensor) { return piece.shared->handles.contains(tensor); });
  std::erase_if(piece.nodes,
                [&](int node) { return subgraph.nodes[node].Is(builtin::kVarHandle); });
  std::set<int> assigned;
  for (const int node : piece.nodes) {
    for (const int tensor : subgraph.nodes[node].outputs) {
      if (piece.shared->variables.contains(tensor)) assigned.insert(tensor);
    }
  }
  piece.outputs.insert(piece.outputs.end(), assigned.begin(), assigned.end());
  return piece;
}

std::vector<int> Piece::HostOutputs() const {
  std::vector<int> tensors = outputs;
  std::erase_if(tensors, [&](int tensor) { return shared->variables.contains(tensor); });
  return tensors;
}

bool Piece::OnlyMovesVariables() const {
  return !shared->variables.empty() && std::ranges::all_of(nodes, [&](int node) {
    return IsVariableOp(shared->subgraph.nodes[node]);
  });
}

Piece Piece::WithRowUpdates() const {
  RowUpdates updates = FindRowUpdates(shared->subgraph, nodes, outputs);
  if (updates.replacements.empty()) return *this;
  auto rewritten = std::make_shared<SharedSubgraph>(*shared);
  for (auto& [node, replacement] : updates.replacements)
    rewritten->subgraph.nodes[node] = std::move(replacement);
  Piece piece{std::move(rewritten), nodes, outputs};
  std::erase_if(piece.nodes, [&](int node) { return updates.slices.contains(node); });
  return piece;
}

}  // namespace litegpu
