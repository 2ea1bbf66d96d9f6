#ifndef LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_
#define LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_

// Recent plans, found by what they were made for.

#include <cstddef>
#include <list>
#include <memory>
#include <vector>

#include "common/engine/engine.h"
#include "common/lowering/stage.h"
#include "common/partition/bindings.h"

namespace litegpu {

// All that a plan took for granted.
struct PlanKey {
  static PlanKey Of(const Stage& stage, Bindings& io);
  bool HoldsFor(Bindings& io) const;

  struct Input {
    bool operator==(const Input&) const = default;

    int tensor;
    Shape shape;
    // Empty unless it decides a shape.
    std::vector<std::byte> value = {};
  };
  std::vector<Input> inputs;
  // For each of the bindings' ports.
  std::vector<int> first_sharers;
};

// A stage with its plan.
struct CompiledStage {
  // How one of the stage's inputs or outputs reaches the plan.
  struct Transfer {
    bool resident = false;
    // Its memory, if its type differs on the device.
    std::vector<std::byte> converted = {};
  };

  PlanKey key;
  Stage stage;
  std::vector<ResidentPort> residents = {};
  std::unique_ptr<Executable> plan = nullptr;
  std::vector<Transfer> input_transfers = {};
  std::vector<Transfer> output_transfers = {};
  // The plan's arguments, which a call need not allocate.
  std::vector<const std::byte*> inputs = {};
  std::vector<std::byte*> outputs = {};
  std::vector<int32_t> bounded_sizes = {};
  bool has_run = false;
};

class PlanCache {
 public:
  // Null if there is none. It counts as just used.
  CompiledStage* Find(Bindings& io);
  // To be called before a plan takes memory: the oldest goes, and the others keep the weights on
  // the device. Tells whether so many sets of shapes have come that more are to be expected.
  bool MakeRoomFor(const PlanKey& key);
  CompiledStage& Add(CompiledStage compiled);
  // What was found or added last, or null.
  CompiledStage* latest() { return entries_.empty() ? nullptr : &entries_.front(); }

 private:
  std::list<CompiledStage> entries_;  // The most recently used first.
  std::vector<std::vector<PlanKey::Input>> shapes_seen_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_
