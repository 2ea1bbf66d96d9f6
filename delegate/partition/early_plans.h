#ifndef LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_
#define LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_

#include <memory>
#include <utility>
#include <vector>

#include "common/partition/partition_runner.h"
#include "delegate/partition/partitions.h"
#include "delegate/session/session.h"

namespace litegpu {

// Plans partitions before their nodes are claimed. What fails can then be left to the host,
// whose XNNPACK is much faster than a later fallback, and what succeeds is not planned again.
class EarlyPlans {
 public:
  EarlyPlans(const Session& session, host::Context& context)
      : session_(session), context_(context) {}

  // Whether the subgraph is likely to run, and at its stored shapes.
  bool Wanted(const Subgraph& subgraph) const;
  // Fails, with a warning, if the partition cannot run on the device.
  absl::Status Try(const Partition& partition);
  // With the plan that Try made, if the host has kept the partition as it was.
  std::unique_ptr<PartitionRunner> RunnerFor(const Partition& partition);

 private:
  const Session& session_;
  host::Context& context_;
  std::vector<std::pair<Partition, std::unique_ptr<PartitionRunner>>> planned_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_EARLY_PLANS_H_
