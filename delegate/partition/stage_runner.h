#ifndef LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_
#define LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "common/engine/engine.h"
#include "common/engine/plan_cache.h"
#include "delegate/partition/piece.h"
#include "delegate/partition/resident_ports.h"
#include "delegate/partition/surroundings.h"
#include "delegate/session/session.h"

namespace litegpu {

// Plans and runs a partition, stage by stage, on the best of a session's devices that can.
class StageRunner {
 public:
  // The session must outlive the runner.
  StageRunner(const Piece& piece, const Session& session)
      : piece_(piece.WithRowUpdates()), session_(session) {}

  // Plans for the inputs' shapes, and gives the outputs. Gives null if their
  // shapes depend on values that are not there yet.
  absl::StatusOr<const std::vector<Stage::Port>*> Prepare(Surroundings& surroundings);

  // If it fails, no output or state in host memory has changed. See ResidentTensor for the others.
  absl::Status Run(Surroundings& surroundings);

  // The current plan of each stage; none if their device has failed.
  absl::StatusOr<std::vector<PlanReport>> Report(const ReportDetail& detail);
  // As it is lowered.
  const Piece& piece() const { return piece_; }
  const Engine* engine() const { return engine_; }
  int plans_made() const { return plans_made_; }

 private:
  struct Plan {
    Stage stage;
    ResidentPorts residents;
    std::unique_ptr<Executable> executable;
    std::vector<const std::byte*> inputs = {};
    std::vector<std::byte*> outputs = {};
    // For the ports whose type differs on the device, and those that are counted.
    std::map<int, std::vector<std::byte>> converted = {};
    std::vector<int32_t> counted_sizes = {};
    bool has_run = false;
  };

  const Subgraph& subgraph() const { return piece_.shared->subgraph; }
  bool IsLast(const Plan& plan) const { return plan.stage.end == piece_.nodes.size(); }
  PlanCache<Plan>& PlansFrom(size_t begin) { return plans_[{begin, assumes_shapes_}]; }
  absl::Status OnDevice(absl::FunctionRef<absl::Status()> work);
  absl::Status RunHeedingGuards(Surroundings& surroundings);
  void Heed(const Trip& trip);
  absl::Status RunStages(Surroundings& surroundings);
  absl::StatusOr<Plan*> PlanFrom(size_t begin, Surroundings& surroundings);
  absl::StatusOr<Plan> Compile(Stage stage, Surroundings& surroundings);
  absl::Status RunPlan(Plan& plan, Surroundings& surroundings);

  Piece piece_;
  const Session& session_;
  // In the session's chain, of the last engine that did its work.
  size_t rank_ = 0;
  // What the plans are for.
  Engine* engine_ = nullptr;
  // By the position where they begin, and by whether they may assume shapes.
  std::map<std::pair<size_t, bool>, PlanCache<Plan>> plans_;
  // False while a call is repeated because it has other shapes than were assumed.
  bool assumes_shapes_ = true;
  int plans_made_ = 0;
  // What guards have ruled out, for all later plans.
  Caution caution_;
  bool warned_of_range_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_
