#include "delegate/partition/early_plans.h"

#include "delegate/host/subgraph_facts.h"

namespace litegpu {

// Other subgraphs are loop bodies, which get their shapes from their callers, and signatures
// that may never be called.
bool EarlyPlans::Wanted() const {
  return session_.options().fall_back && !shared_->AnyOpen(shared_->subgraph.inputs) &&
         host::IsFirstSubgraph(context_);
}

absl::Status EarlyPlans::Try(const PartitionPreview& partition) {
  if (shared_->AnyOpen(partition.inputs)) return absl::OkStatus();
  Piece piece = Piece::Of(shared_, partition.nodes, partition.outputs);
  if (piece.OnlyMovesVariables()) return absl::OkStatus();
  auto runner = std::make_unique<StageRunner>(piece, session_);
  VariablePorts variables(piece, session_);
  HostSurroundings surroundings(context_, HostSurroundings::Phase::kPreparing, variables);
  absl::Status status = runner->Prepare(surroundings).status();
  // Shapes that do not fit their ops are placeholders after all.
  if (absl::IsInvalidArgument(status)) return absl::OkStatus();
  if (status.ok()) {
    planned_.emplace_back(std::move(piece), std::move(runner));
  } else if (!HasCause(status, Cause::kInterrupted)) {
    session_.WarnOfFallback(piece.nodes.size(), status);
  }
  return status;
}

std::unique_ptr<StageRunner> EarlyPlans::RunnerFor(const Piece& piece) {
  for (auto& [planned, runner] : planned_) {
    if (planned == piece) return std::move(runner);
  }
  return std::make_unique<StageRunner>(piece, session_);
}

}  // namespace litegpu
