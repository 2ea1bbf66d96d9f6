#ifndef LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/engine/cost_model.h"
#include "delegate/partition/dry_run.h"
#include "delegate/partition/partitions.h"

namespace litegpu {

struct PartitionRequest {
  std::shared_ptr<const Subgraph> subgraph;
  Capabilities capabilities;
  // If set, partitions must pay for themselves, unless one is a whole signature with no control
  // flow.
  std::function<Decision(const Work&)> weigh;
  // The op on the CPU that runs the subgraph, unless it is a signature.
  std::optional<OpCode> caller;
  // If set, a node that the host lacks is also claimed if only the reference can hold it.
  std::optional<Capabilities> of_the_reference;
  // If not empty, why there is no device. Only what the host cannot run is then claimed.
  std::string no_device;
  // The subgraph's outputs lie in the application's buffers, as under CompiledModel.
  bool outputs_are_buffers = false;
  // What the host would make of these claimed nodes.
  std::function<absl::StatusOr<std::vector<Partition>>(std::span<const int> nodes)> preview;
  // If set, it is tried on each partition, and one for which it fails is given back.
  std::function<absl::Status(const Partition&)> plan;
};

struct Claim {
  std::vector<int> nodes;
  // By node index: why it is left to the CPU, or nothing.
  std::vector<std::string> reasons;
  // By node index, that for its partition. An unprofitable one never goes to a device.
  std::vector<Decision> decisions;
  // The loops that do not pay as a whole. No part of their bodies would, in each iteration.
  std::set<int> small_loops = {};
};

// Claims every node whose dry run passes. The host groups them into as few
// partitions as their dependencies allow.
absl::StatusOr<Claim> ClaimNodes(const PartitionRequest& request);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
