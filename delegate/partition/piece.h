#ifndef LITEGPU_DELEGATE_PARTITION_PIECE_H_
#define LITEGPU_DELEGATE_PARTITION_PIECE_H_

#include <memory>
#include <span>
#include <vector>

#include "delegate/lowering/stage.h"

namespace litegpu {

// A subgraph as it was read, which its partitions share.
struct SharedSubgraph {
  Subgraph subgraph;
  std::vector<int> constant_producers;
  // By tensor: whether its stored shape is a placeholder.
  std::vector<bool> open_tensors;

  bool AnyOpen(std::span<const int> tensors) const;
};

// What a partition computes. The host also lists nodes and outputs for constants that are
// folded into their readers; those count only if they leave the subgraph.
struct Piece {
  static Piece Of(std::shared_ptr<const SharedSubgraph> shared, std::span<const int> listed_nodes,
                  std::span<const int> listed_outputs);

  bool operator==(const Piece&) const = default;
  NodeSet node_set() const {
    return {shared->subgraph, shared->constant_producers, nodes, outputs};
  }
  // The nodes, behind those that make the constants they read.
  std::vector<int> WithConstantProducers() const;
  // The same work for the device, with each RowUpdate as one node.
  Piece WithRowUpdates() const;

  std::shared_ptr<const SharedSubgraph> shared;
  std::vector<int> nodes;
  std::vector<int> outputs;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PIECE_H_
