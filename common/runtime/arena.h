#ifndef LITEGPU_COMMON_RUNTIME_ARENA_H_
#define LITEGPU_COMMON_RUNTIME_ARENA_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/graph/graph.h"
#include "common/memory/memory_plan.h"

namespace litegpu {

// The device memory of the values that a plan's dispatches bind. Inputs and results, which the host
// may map, have buffers of the plan's own. The first buffer of the others is a shared arena.
class PlanArena {
 public:
  // Needs no device, so a graph that passes a limit is found before anything is compiled.
  static absl::StatusOr<PlanArena> LayOut(const Graph& graph, std::span<const Dispatch> dispatches,
                                          std::span<const Loop> loops, const DeviceInfo& info);
  absl::Status Allocate(Device& device);

  // Has no buffer if no dispatch binds the value, and a placeholder if the value is resident.
  Range RangeOf(ValueId value) const;
  // One for each of the buffers that Executable::Bind is given.
  std::span<const Buffer> placeholders() const { return placeholders_; }
  // What stands in for the shared arena, and the bytes that it needs. Null and 0 if there is none.
  const Buffer* shared_placeholder() const {
    return shared_bytes_ > 0 ? buffers_[0].get() : nullptr;
  }
  int64_t shared_bytes() const { return shared_bytes_; }
  bool IsWritten(ValueId value) const { return slots_[value].written; }

  int64_t bytes() const { return plan_.TotalBytes(); }
  int64_t peak_live_bytes() const { return PeakLiveBytes(lifetimes_); }

 private:
  struct Slot {
    int64_t bytes = 0;
    bool written = false;
    bool is_port = false;  // An input or a result.
    std::optional<size_t> lifetime = std::nullopt;
    std::optional<int> resident = std::nullopt;
  };

  // An input that is kept to the end needs no second copy in a staging area.
  void FindLifetimes(const Graph& graph, std::span<const Dispatch> dispatches, bool keep_inputs);
  // What an iteration takes from before its loop must last through all iterations.
  void KeepThrough(const Loop& loop, const Graph& graph);
  // Adds buffers for the ports, or for the other values.
  absl::Status PlaceAll(bool ports, const Limits& limits);

  std::vector<Slot> slots_;  // By value.
  std::vector<Buffer> placeholders_;
  std::vector<Lifetime> lifetimes_;
  MemoryPlan plan_;
  int64_t shared_bytes_ = 0;
  size_t first_port_buffer_ = 0;
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_ARENA_H_
