#ifndef LITEGPU_COMMON_RUNTIME_PLANNER_H_
#define LITEGPU_COMMON_RUNTIME_PLANNER_H_

// From a graph that has been through the passes to a plan.

#include <memory>

#include "common/kernels/kernel_set.h"
#include "common/runtime/plan.h"

namespace litegpu {

// Chooses kernels once. A program that the driver refuses is an error. Scratch values are
// added to `graph`.
absl::StatusOr<std::unique_ptr<Executable>> PlanOnce(Graph& graph, Target target,
                                                     const Chooser& chooser,
                                                     const PlanResources& resources);

// As above, but an op whose program is refused gets the next simpler kernel, while it has one.
// With `kernel_set`, the programs are those that serve any size.
absl::StatusOr<std::unique_ptr<Executable>> PlanSteppingDown(Graph& graph, Target target,
                                                             const Chooser& chooser,
                                                             const PlanResources& resources,
                                                             const Logger& logger,
                                                             KernelSet* kernel_set = nullptr);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_PLANNER_H_
