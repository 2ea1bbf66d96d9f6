#ifndef LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/engine/profit.h"
#include "delegate/partition/dry_run.h"
#include "delegate/partition/piece.h"

namespace litegpu {

// What the host would make of a set of claimed nodes.
struct PartitionPreview {
  std::vector<int> nodes;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct PartitionRequest {
  const SharedSubgraph& shared;
  Capabilities capabilities;
  // If set, partitions must pay for themselves, unless one is a whole signature with no control
  // flow.
  std::function<Verdict(const Work&)> weigh;
  // The op on the CPU that runs the subgraph, unless it is a signature.
  std::optional<OpCode> caller;
  // If set, a node that the host lacks is also claimed if only the reference can hold it.
  std::optional<Capabilities> of_the_reference;
  // If not empty, why there is no device. Only what the host cannot run is then claimed.
  std::string no_device;
  // The subgraph's outputs lie in the application's buffers, as under CompiledModel.
  bool outputs_are_buffers = false;
  std::function<absl::StatusOr<std::vector<PartitionPreview>>(std::span<const int> nodes)> preview;
  // If set, it is tried on each partition, and one for which it fails is given back.
  std::function<absl::Status(const PartitionPreview&)> plan;
};

// Why a partition was taken, if it had to pay for itself or there is no device.
struct Grounds {
  std::string reason = {};
  // It does not pay at its stored sizes, which are open. It is to be judged at the real ones.
  bool provisional = false;
  // It never goes to a device.
  bool on_the_cpu = false;
};

struct Claim {
  std::vector<int> nodes;
  // By node index: why it is left to the CPU, or nothing.
  std::vector<std::string> reasons;
  // By node index, those of its partition.
  std::vector<Grounds> grounds;
  // The loops that do not pay as a whole. No part of their bodies would, trip by trip.
  std::set<int> small_loops = {};
};

// Claims every node whose dry run passes. The host groups them into as few
// partitions as their dependencies allow.
absl::StatusOr<Claim> ClaimNodes(const PartitionRequest& request);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
