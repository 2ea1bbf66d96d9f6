#ifndef LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_
#define LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "common/engine/engine.h"
#include "delegate/lowering/stage.h"

namespace litegpu {

// The tensors around a partition.
class Surroundings {
 public:
  virtual ~Surroundings() = default;
  virtual HostTensor Input(int tensor) = 0;
  // Sizes an output or a state, and gives its memory.
  virtual absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) = 0;
  // The application's buffer on the device that stands for the tensor, if any.
  virtual std::shared_ptr<const Buffer> External(int /*tensor*/) { return nullptr; }
};

// Plans and runs a partition, and keeps the plans for its recent shapes.
class StageRunner {
 public:
  // What `nodes` refers to, and the engine, must outlive the runner.
  StageRunner(const NodeSet& nodes, const Capabilities& capabilities, Engine& engine)
      : nodes_(nodes), capabilities_(capabilities), engine_(engine) {}

  // Plans for the inputs' shapes, and gives the outputs. Gives null if their
  // shapes depend on values that are not there yet.
  absl::StatusOr<const std::vector<Stage::Port>*> Prepare(Surroundings& surroundings);

  // If it fails, no output or state has changed.
  absl::Status Run(Surroundings& surroundings);

  // The current plan of each stage.
  absl::StatusOr<std::vector<PlanReport>> Report(const ReportDetail& detail);
  int plans_made() const { return plans_made_; }

 private:
  struct Plan {
    Stage stage;
    std::map<int, std::vector<std::byte>> values;
    std::unique_ptr<Executable> executable;
    std::vector<const std::byte*> inputs = {};
    std::vector<std::byte*> outputs = {};
    std::vector<std::pair<int, const Buffer*>> externals = {};
    // For the ports whose type differs on the device.
    std::map<int, std::vector<std::byte>> converted = {};
  };
  class Between;

  std::span<const std::byte> BytesOf(int tensor, const HostTensor& host) const;
  void BindExternals(Plan& plan, Surroundings& surroundings) const;
  bool Matches(const Plan& plan, Surroundings& surroundings) const;
  absl::StatusOr<Plan*> PlanFrom(size_t begin, Surroundings& surroundings);
  absl::Status RunPlan(Plan& plan, Surroundings& surroundings);

  NodeSet nodes_;
  Capabilities capabilities_;
  Engine& engine_;
  // By the position where they begin; the most recently used first.
  std::map<size_t, std::list<Plan>> plans_;
  int plans_made_ = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_STAGE_RUNNER_H_
