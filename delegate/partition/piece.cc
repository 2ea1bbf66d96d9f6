#include "delegate/partition/piece.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace litegpu {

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

}  // namespace litegpu
