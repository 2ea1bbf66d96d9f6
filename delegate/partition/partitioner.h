#ifndef LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/engine/engine.h"
#include "delegate/lowering/lowering.h"

namespace litegpu {

// What the host would make of a set of claimed nodes.
struct PartitionPreview {
  std::vector<int> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct PartitionRequest {
  const Subgraph& subgraph;
  std::span<const int> constant_producers;
  Capabilities capabilities;
  // If set, pieces of a split graph must pay for these.
  std::function<DeviceCosts()> costs;
  // Nodes that the host cannot run, and which are therefore never given back.
  std::vector<bool> unresolved;
  std::function<absl::StatusOr<std::vector<PartitionPreview>>(std::span<const int> nodes)> preview;
  // If set, it is tried on each partition, and one for which it fails is given back.
  std::function<absl::Status(const PartitionPreview&)> plan;
};

struct Claim {
  std::vector<int> nodes;
  // By node index: why it is left to the CPU, or nothing.
  std::vector<std::string> reasons;
};

// Claims every node whose dry run passes. The host groups them into as few
// partitions as their dependencies allow.
absl::StatusOr<Claim> ClaimNodes(const PartitionRequest& request);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
