#include "delegate/partition/early_plans.h"

#include "delegate/host/subgraph_facts.h"
#include "delegate/partition/host_bindings.h"

namespace litegpu {

// Other subgraphs are loop bodies, which get their shapes from their callers, and signatures
// that may never be called.
bool EarlyPlans::Wanted(const Subgraph& subgraph) const {
  return session_.options().fall_back && !subgraph.AnyDynamic(subgraph.inputs) &&
         host::IsFirstSubgraph(context_);
}

absl::Status EarlyPlans::Try(const Partition& partition) {
  if (partition.subgraph->AnyDynamic(partition.inputs) || OnlyMovesVariables(partition))
    return absl::OkStatus();
  std::unique_ptr<PartitionRunner> runner = RunnerFor(partition);
  HostBindings bindings(context_, partition, {});
  RETURN_IF_ERROR(bindings.Collect(Phase::kPreparing));
  absl::Status status = runner->Prepare(bindings.io()).status();
  // Shapes that do not fit their ops are placeholders after all.
  if (absl::IsInvalidArgument(status)) return absl::OkStatus();
  if (status.ok()) {
    planned_.emplace_back(partition, std::move(runner));
  } else if (!HasCause(status, Cause::kInterrupted)) {
    session_.WarnOfFallback(partition.nodes.size(), status);
  }
  return status;
}

std::unique_ptr<PartitionRunner> EarlyPlans::RunnerFor(const Partition& partition) {
  for (auto& [planned, runner] : planned_) {
    if (planned == partition) return std::move(runner);
  }
  return std::make_unique<PartitionRunner>(WithRowUpdates(partition), session_.shared_engines());
}

}  // namespace litegpu
