#ifndef LITEGPU_DELEGATE_PARTITION_PIECE_H_
#define LITEGPU_DELEGATE_PARTITION_PIECE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "delegate/host/abi.h"
#include "delegate/lowering/stage.h"
#include "delegate/session/variable_store.h"

namespace litegpu {

// A subgraph as it was read, which its partitions share.
struct SharedSubgraph {
  static SharedSubgraph Of(const host::Context& context, Subgraph subgraph);

  Subgraph subgraph;
  std::vector<int> constant_producers;
  // By tensor: whether its stored shape is a placeholder.
  std::vector<bool> open_tensors;
  // The variables that are ours, by their tensors, and the host's handles of them, which are idle.
  std::map<int, std::shared_ptr<Variable>> variables = {};
  std::set<int> handles = {};
  // The open outputs whose buffers a CompiledModel hands us.
  std::set<int> offered_outputs = {};

  bool AnyOpen(std::span<const int> tensors) const;
  // The size of the largest of those variables that the node uses, if it uses any.
  std::optional<int64_t> VariableBytes(int node) const;
  bool UsesLists(int node) const;
  // Whether the host's kernels cannot run the node, once it is claimed.
  bool IsBeyondTheHost(int node) const;
};

// What a partition computes. The host also lists nodes and outputs for constants that are
// folded into their readers; those count only if they leave the subgraph. The variables that it
// assigns are outputs too.
struct Piece {
  static Piece Of(std::shared_ptr<const SharedSubgraph> shared, std::span<const int> listed_nodes,
                  std::span<const int> listed_outputs);

  bool operator==(const Piece&) const = default;
  NodeSet node_set() const {
    return {shared->subgraph, shared->constant_producers, nodes, outputs};
  }
  // The outputs that are no variables.
  std::vector<int> HostOutputs() const;
  bool OnlyMovesVariables() const;
  // The same work for the device, with each RowUpdate as one node.
  Piece WithRowUpdates() const;

  std::shared_ptr<const SharedSubgraph> shared;
  std::vector<int> nodes;
  std::vector<int> outputs;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PIECE_H_
