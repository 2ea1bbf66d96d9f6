#include "delegate/partition/piece.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "delegate/ops/row_update.h"

namespace litegpu {

bool SharedSubgraph::AnyOpen(std::span<const int> tensors) const {
  return std::ranges::any_of(tensors,
                             [&](int tensor) { return tensor >= 0 && open_tensors[tensor]; });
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
  return piece;
}

std::vector<int> Piece::WithConstantProducers() const {
  std::vector<int> ordered;
  std::set<int> seen;
  const std::function<void(int)> add = [&](int node) {
    if (!seen.insert(node).second) return;
    for (const int tensor : shared->subgraph.nodes[node].inputs) {
      if (tensor >= 0 && shared->constant_producers[tensor] >= 0)
        add(shared->constant_producers[tensor]);
    }
    ordered.push_back(node);
  };
  std::ranges::for_each(nodes, add);
  return ordered;
}

Piece Piece::WithRowUpdates() const {
  const Subgraph& subgraph = shared->subgraph;
  const IndexTerms terms(subgraph);
  std::set<int> kept(nodes.begin(), nodes.end());
  std::map<int, int> uses;
  for (const int tensor : outputs) ++uses[tensor];
  for (const int node : nodes) {
    for (const int tensor : subgraph.nodes[node].inputs) ++uses[tensor];
  }
  const auto can_go = [&](int node) {
    return kept.contains(node) && uses[subgraph.nodes[node].outputs[0]] == 1;
  };

  std::shared_ptr<SharedSubgraph> rewritten;
  for (const int node : nodes) {
    std::optional<RowUpdate> update = MatchRowUpdate(subgraph, terms, subgraph.nodes[node]);
    if (!update || !can_go(update->head) || !can_go(update->tail)) continue;
    if (rewritten == nullptr) rewritten = std::make_shared<SharedSubgraph>(*shared);
    rewritten->subgraph.nodes[node] = std::move(update->replacement);
    kept.erase(update->head);
    kept.erase(update->tail);
  }
  if (rewritten == nullptr) return *this;
  Piece piece{std::move(rewritten), nodes, outputs};
  std::erase_if(piece.nodes, [&](int node) { return !kept.contains(node); });
  return piece;
}

}  // namespace litegpu
