#ifndef LITEGPU_COMMON_PARTITION_PARTITION_RUNNER_H_
#define LITEGPU_COMMON_PARTITION_PARTITION_RUNNER_H_

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "common/engine/engine_chain.h"
#include "common/partition/bindings.h"
#include "common/partition/plan_cache.h"

namespace litegpu {

// Plans and runs a partition, stage by stage, on the best of a chain's engines that can.
class PartitionRunner {
 public:
  PartitionRunner(Partition partition, std::shared_ptr<EngineChain> engines)
      : engines_(std::move(engines)), partition_(std::move(partition)) {}

  // Plans for the bindings, and gives the outputs. Gives null if their shapes depend on values that
  // are not there yet.
  absl::StatusOr<const std::vector<Stage::Port>*> Prepare(Bindings& io);
  // Leaves its results in `io`, for the caller to commit.
  absl::Status Run(Bindings& io);

  // The current plan of each stage; none if their device has failed.
  absl::StatusOr<std::vector<PlanReport>> Report(const ReportDetail& detail);
  const Partition& partition() const { return partition_; }
  const Engine* engine() const { return engine_; }
  int plans_made() const { return plans_made_; }

 private:
  // By the position where they begin, and by whether they may assume shapes.
  using Plans = std::map<std::pair<size_t, bool>, PlanCache>;

  // What one try at a call goes by.
  struct Attempt {
    size_t rank;  // In the chain.
    bool assumes_shapes = true;
    // Why an earlier engine cannot do the work.
    absl::Status refusal = absl::OkStatus();
    // They keep the weights on the device until their successors are made.
    Plans outdated = {};
  };

  bool IsLast(const CompiledStage& compiled) const {
    return compiled.stage.end == partition_.nodes.size();
  }
  // Makes the next attempt of one that has not succeeded, or fails if there is none.
  absl::Status Relax(Attempt& attempt, const absl::StatusOr<RunOutcome>& outcome);
  absl::StatusOr<RunOutcome> RunStages(const Attempt& attempt, Bindings& io);
  absl::StatusOr<CompiledStage*> Compile(size_t begin, const Attempt& attempt, Bindings& io);
  // Gives `cache` its compiler for any size, if a plan for `inputs` should come from that.
  absl::Status ExpectAnySize(PlanCache& cache, const PlanKey::Inputs& inputs, size_t begin,
                             const Capabilities& capabilities);
  absl::StatusOr<RunOutcome> RunStage(CompiledStage& compiled, Bindings& io);
  absl::StatusOr<RunOutcome> BindResidents(CompiledStage& compiled, Bindings& io);
  void Deoptimize(const GuardFailure& failure);

  std::shared_ptr<EngineChain> engines_;  // First, as it outlives the plans.
  Partition partition_;
  // Of the last engine that did its work.
  size_t rank_ = 0;
  // What the plans are for.
  Engine* engine_ = nullptr;
  Plans plans_;
  int plans_made_ = 0;
  // Those of the stage that is running.
  std::vector<std::shared_ptr<const Buffer>> buffers_;
  // What guards have ruled out, for all later plans.
  PrecisionPolicy policy_;
  bool warned_of_range_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_PARTITION_RUNNER_H_
