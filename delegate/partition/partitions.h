#ifndef LITEGPU_DELEGATE_PARTITION_PARTITIONS_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITIONS_H_

// What follows for a partition from the host's ways.

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "delegate/model/nodes.h"

namespace litegpu {

// The size of the largest of our variables that the node uses, if it uses any.
std::optional<int64_t> VariableBytes(const Subgraph& subgraph, int node);
std::vector<int> ListsOf(const Subgraph& subgraph, int node);
// Whether the host's kernels cannot run the node, once it is claimed.
bool IsBeyondTheHost(const Subgraph& subgraph, int node);

// Whether the host lacks its op, and XNNPACK does not.
bool OnlyXnnpackRuns(const Node& node);

// The host also lists nodes and outputs for the handles of variables, which are idle, and for
// constants that are folded into their readers, which count only if they leave the subgraph. It
// does not list the variables.
Partition MakePartition(std::shared_ptr<const Subgraph> subgraph, std::span<const int> listed_nodes,
                        std::span<const int> listed_outputs);

// Those that the host has.
std::vector<int> WithoutVariables(const Subgraph& subgraph, std::vector<int> tensors);
// By tensor: whether a node that may run after the partition reads it.
std::vector<bool> ReadLater(const Partition& partition);
bool OnlyMovesVariables(const Partition& partition);
// The same work for an engine, with each RowUpdate as one node.
Partition WithRowUpdates(Partition partition);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITIONS_H_
