#ifndef LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_
#define LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_

#include <memory>
#include <utility>
#include <vector>

#include "delegate/partition/partitioner.h"
#include "delegate/partition/stage_runner.h"
#include "delegate/session/session.h"

namespace litegpu {

// Plans partitions before their nodes are claimed. What fails can then be left to the host,
// whose XNNPACK is much faster than a later fallback, and what succeeds is not planned again.
class EarlyPlans {
 public:
  EarlyPlans(const Session& session, std::shared_ptr<const SharedSubgraph> shared,
             host::Context& context)
      : session_(session), shared_(std::move(shared)), context_(context) {}

  // Whether the subgraph is likely to run, and at its stored shapes.
  bool Wanted() const;
  // Fails, with a warning, if the partition cannot run on the device.
  absl::Status Try(const PartitionPreview& partition);
  // With the plan that Try made, if the host has kept the partition as it was.
  std::unique_ptr<StageRunner> RunnerFor(const Piece& piece);

 private:
  const Session& session_;
  std::shared_ptr<const SharedSubgraph> shared_;
  host::Context& context_;
  std::vector<std::pair<Piece, std::unique_ptr<StageRunner>>> planned_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_
