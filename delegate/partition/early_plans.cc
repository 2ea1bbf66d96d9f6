#include "delegate/partition/early_plans.h"

#include <algorithm>

#include "delegate/host/tensors.h"

namespace litegpu {

namespace {

bool HaveFixedShapes(const host::Context& context, std::span<const int> tensors) {
  return std::ranges::none_of(tensors, [&](int tensor) {
    const host::IntArray* signature =
        tensor >= 0 ? context.tensors[tensor].dims_signature : nullptr;
    return signature != nullptr && std::ranges::count(signature->items(), -1) > 0;
  });
}

bool IsFirstSubgraph(host::Context& context) {
  host::Context* first = nullptr;
  if (context.acquire_subgraph == nullptr ||
      context.acquire_subgraph(&context, 0, &first) != host::kOk)
    return false;
  context.release_subgraph(&context, 0);
  return first == &context;
}

}  // namespace

// Other subgraphs are loop bodies, which get their shapes from their callers, and signatures
// that may never be called.
bool EarlyPlans::Wanted() const {
  return session_.options().fall_back && HaveFixedShapes(context_, shared_->subgraph.inputs) &&
         IsFirstSubgraph(context_);
}

absl::Status EarlyPlans::Try(const PartitionPreview& partition) {
  if (!HaveFixedShapes(context_, partition.inputs)) return absl::OkStatus();
  auto runner = std::make_unique<StageRunner>(
      Piece::Of(shared_, partition.nodes, partition.outputs), session_);
  HostSurroundings surroundings(context_, HostSurroundings::Phase::kPreparing);
  absl::Status status = runner->Prepare(surroundings).status();
  // Shapes that do not fit their ops are placeholders after all.
  if (absl::IsInvalidArgument(status)) return absl::OkStatus();
  if (status.ok()) {
    runners_.push_back(std::move(runner));
  } else if (!HasCause(status, Cause::kInterrupted)) {
    session_.WarnOfFallback(runner->piece().nodes.size(), status);
  }
  return status;
}

std::unique_ptr<StageRunner> EarlyPlans::RunnerFor(const host::DelegateParams& params) {
  Piece piece = Piece::Of(shared_, params.nodes->items(), params.outputs->items());
  for (std::unique_ptr<StageRunner>& runner : runners_) {
    if (runner != nullptr && runner->piece() == piece) return std::move(runner);
  }
  return std::make_unique<StageRunner>(std::move(piece), session_);
}

}  // namespace litegpu
