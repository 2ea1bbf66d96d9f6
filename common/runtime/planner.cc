#include "common/runtime/planner.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "common/codegen/horizontal_fusion.h"
#include "common/codegen/shared_programs.h"
#include "common/kernels/siblings.h"
#include "common/runtime/concurrency.h"

namespace litegpu {

namespace {

// A dispatch, or the barrier before it, costs a GPU more than a small op does.
std::vector<Dispatch> Merged(std::vector<std::vector<Dispatch>> levels, const Target& target,
                             bool fuses) {
  std::vector<Dispatch> dispatches;
  for (std::vector<Dispatch>& level : levels) {
    if (fuses) level = FuseHorizontally(std::move(level), target);
    for (Dispatch& dispatch : level) {
      // An OpenCL queue runs one kernel after the other.
      dispatch.concurrent = &dispatch != level.data() && target.device.api == Api::kVulkan;
      dispatches.push_back(std::move(dispatch));
    }
  }
  return dispatches;
}

absl::StatusOr<Schedule> ScheduleGraph(Graph& graph, Target target, const Chooser& chooser,
                                       const Speed& speed, KernelSet* kernel_set) {
  target.most_dispatch_flops = std::min(target.most_dispatch_flops, speed.MostDispatchFlops());
  const Traits& traits = target.device.traits;
  const bool shares = kernel_set == nullptr && !traits.slow_passed_sizes;
  const bool merges = graph.loops.empty() && !traits.cheap_dispatches;
  // A program that is to serve every size cannot depend on what else is small at one.
  const bool fuses = merges && kernel_set == nullptr;
  const Op* follower = nullptr;
  std::optional<Choice> siblings_choice;
  const Chooser with_siblings = [&](const Op& op, const Graph& current) {
    std::optional<Choice> choice = chooser ? chooser(op, current) : std::nullopt;
    if (choice || &op != follower || !siblings_choice) return choice;
    const Variant& variant = *siblings_choice->variant;
    return variant.applies(op) && variant.suits(op, current, target.device) ? siblings_choice
                                                                            : std::nullopt;
  };
  SharedChoices shared;
  const std::unique_ptr<Scheduler> scheduler =
      kernel_set != nullptr
          ? kernel_set->SchedulerFor(graph, target, chooser)
          : std::make_unique<Scheduler>(graph, target, with_siblings, shares ? &shared : nullptr);
  const std::vector<const Op*> leaders = LargestSiblings(graph);
  std::vector<size_t> positions = {0};
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    if (fuses && leaders[index] != nullptr) {
      siblings_choice = scheduler->ChoiceFor(*leaders[index]);
      if (siblings_choice) siblings_choice->by = ChosenBy::kDefault;
      follower = &graph.ops[index];
    }
    RETURN_IF_ERROR(scheduler->Schedule(graph.ops[index]));
    follower = nullptr;
    positions.push_back(scheduler->dispatches().size());
  }
  Schedule schedule{std::move(scheduler->dispatches()), graph.loops};
  MoveLoops(schedule.loops, positions);
  if (merges) {
    schedule.dispatches =
        Merged(IndependentLevels(graph, positions, std::move(schedule.dispatches)), target, fuses);
  }
  if (shares) SharePrograms(schedule.dispatches, target);
  return schedule;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> PlanOnce(Graph& graph, Target target,
                                                     const Chooser& chooser,
                                                     const PlanResources& resources) {
  ASSIGN_OR_RETURN(Schedule schedule,
                   ScheduleGraph(graph, std::move(target), chooser, resources.speed, nullptr));
  Refusals refusals;
  return CreatePlan(graph, std::move(schedule), resources, refusals);
}

absl::StatusOr<std::unique_ptr<Executable>> PlanSteppingDown(Graph& graph, Target target,
                                                             const Chooser& chooser,
                                                             const PlanResources& resources,
                                                             const Logger& logger,
                                                             KernelSet* kernel_set) {
  Refusals refusals;
  // The driver's words for the last program that the scheduler had to pass over.
  absl::Status passed_over;
  target.refuses = [&](const Dispatch& dispatch) {
    const auto refusal = refusals.empty() ? refusals.end() : refusals.find(dispatch.ProgramKey());
    if (refusal != refusals.end()) passed_over = refusal->second.words;
    return refusal != refusals.end();
  };
  // A further round needs a further refusal, and an op has only so many kernels.
  while (true) {
    absl::StatusOr<Schedule> schedule =
        ScheduleGraph(graph, target, chooser, resources.speed, kernel_set);
    if (!schedule.ok() && !passed_over.ok())
      return WithContext(schedule.status().message(), passed_over);
    RETURN_IF_ERROR(schedule.status());
    const auto count_refusals = [&] { return refusals.size() + resources.programs.ban_count(); };
    const size_t known = count_refusals();
    absl::StatusOr<std::unique_ptr<Executable>> plan =
        CreatePlan(graph, *std::move(schedule), resources, refusals);
    if (plan.ok()) resources.programs.Remember(refusals);
    if (!HasCause(plan.status(), Cause::kProgramRefused) || count_refusals() == known) return plan;
    logger.Log(LogLevel::kInfo, "trying a simpler kernel after ", plan.status().message());
  }
}

}  // namespace litegpu
