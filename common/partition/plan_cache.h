#ifndef LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_
#define LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_

// Recent plans, found by what they were made for.

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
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
  using Inputs = std::vector<Input>;
  Inputs inputs;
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

// The two latest plans are always kept. Older ones stay while those of all the process's caches
// together take little memory.
class PlanCache {
 public:
  // Null if there is none. It counts as just used.
  CompiledStage* Find(Bindings& io);
  // To be called before a plan takes memory. The plans that stay keep the weights on the device.
  void MakeRoom();
  CompiledStage& Add(CompiledStage compiled);
  // What was found or added last, or null.
  CompiledStage* latest() { return entries_.empty() ? nullptr : &entries_.front().compiled; }

  // The size of the first call, and what plans for all others.
  std::optional<PlanKey::Inputs> first_size;
  Compiler for_any_size = nullptr;

 private:
  // Counts a plan's bytes towards the process's total.
  struct Entry {
    explicit Entry(CompiledStage stage);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    CompiledStage compiled;
    int64_t bytes;
  };

  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_PARTITION_PLAN_CACHE_H_
