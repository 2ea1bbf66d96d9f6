#ifndef LITEGPU_COMMON_RUNTIME_PLAN_H_
#define LITEGPU_COMMON_RUNTIME_PLAN_H_

#include <memory>
#include <vector>

#include "common/engine/engine.h"
#include "common/runtime/program_store.h"
#include "common/runtime/shared_arenas.h"
#include "common/runtime/watchdog.h"
#include "common/runtime/weight_store.h"

namespace litegpu {

struct PlanResources {
  Device& device;
  // What the kernels were generated for, which may be another GPU than `device`.
  const DeviceInfo& info;
  ProgramStore& programs;
  WeightStore& weights;
  SharedArenas& arenas;
  Speed speed;
};

struct Schedule {
  std::vector<Dispatch> dispatches;
  // The graph's loops, as positions among those.
  std::vector<Loop> loops;
};

// Lays out memory, compiles and records. Running the result decides nothing. Programs that
// the driver refuses are added to `refusals`.
absl::StatusOr<std::unique_ptr<Executable>> CreatePlan(const Graph& graph, Schedule schedule,
                                                       const PlanResources& resources,
                                                       Refusals& refusals);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_PLAN_H_
