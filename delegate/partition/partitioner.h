#ifndef LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
#define LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/partition/partition_runner.h"
#include "delegate/partition/dry_run.h"
#include "delegate/session/session.h"

namespace litegpu {

struct Claim {
  std::vector<int> nodes;
  // By node index: why it is left to the CPU, or nothing.
  std::vector<std::string> reasons;
  // By node index, that for its partition. An unprofitable one never goes to a device.
  std::vector<Decision> decisions;
  // The loops that do not pay as a whole. No part of their bodies would, in each iteration.
  std::set<int> small_loops = {};
  // The subgraph's outputs lie in the application's buffers, as under CompiledModel.
  bool outputs_are_buffers = false;
  // The partitions that have been planned, and need not be again.
  std::vector<std::pair<Partition, std::unique_ptr<PartitionRunner>>> planned = {};
};

// Claims every node whose dry run passes. The host groups them into as few partitions as their
// dependencies allow.
//
// If it `may_plan`, and the subgraph is likely to run at its stored shapes, a partition that cannot
// be planned is left to the host, whose XNNPACK is much faster than a later fallback.
absl::StatusOr<Claim> ClaimNodes(const Session& session, host::Context& context,
                                 std::shared_ptr<const Subgraph> subgraph, bool may_plan);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_PARTITIONER_H_
