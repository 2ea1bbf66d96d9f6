#include "common/runtime/arena.h"

#include <algorithm>

namespace litegpu {

absl::StatusOr<PlanArena> PlanArena::LayOut(const Graph& graph,
                                            std::span<const Dispatch> dispatches,
                                            std::span<const Loop> loops, const DeviceInfo& info) {
  PlanArena arena;
  for (const Value& value : graph.values) {
    arena.slots_.push_back({.bytes = info.BoundBytes(value.bytes()), .resident = value.resident});
    if (value.resident && *value.resident >= std::ssize(arena.stand_ins_))
      arena.stand_ins_.resize(*value.resident + 1);
  }
  arena.FindLifetimes(graph, dispatches, /*keep_inputs=*/info.unified_memory);
  ForEachLoop(loops, [&](const Loop& loop) { arena.KeepThrough(loop, graph); });
  const Limits& limits = info.limits;
  for (const Lifetime& lifetime : arena.lifetimes_) {
    if (lifetime.bytes > limits.binding_bytes) {
      return Unsupported("a tensor of ", lifetime.bytes,
                         " bytes is above the device's bindings of ", limits.binding_bytes);
    }
  }
  ASSIGN_OR_RETURN(arena.plan_,
                   PlanMemory(arena.lifetimes_, limits.alignment, limits.buffer_bytes));
  return arena;
}

void PlanArena::FindLifetimes(const Graph& graph, std::span<const Dispatch> dispatches,
                              bool keep_inputs) {
  const int steps = static_cast<int>(dispatches.size());
  for (int step = 0; step < steps; ++step) {
    for (const Dispatch::Binding& binding : dispatches[step].bindings) {
      if (!binding.is_tensor()) continue;
      Slot& slot = slots_[binding.value];
      slot.written |= binding.written;
      if (slot.resident) continue;
      if (!slot.lifetime) {
        slot.lifetime = lifetimes_.size();
        lifetimes_.push_back({slot.bytes, step, step});
      }
      lifetimes_[*slot.lifetime].last = step;
    }
  }
  for (const ValueId value : graph.inputs) {
    const Slot& slot = slots_[value];
    if (!slot.lifetime) continue;
    lifetimes_[*slot.lifetime].first = 0;
    if (keep_inputs) lifetimes_[*slot.lifetime].last = steps - 1;
  }
  for (const ValueId value : graph.Results()) {
    if (const Slot& slot = slots_[value]; slot.written && slot.lifetime)
      lifetimes_[*slot.lifetime].last = steps - 1;
  }
}

void PlanArena::KeepThrough(const Loop& loop, const Graph& graph) {
  const auto begin = static_cast<int>(loop.begin);
  const auto keep = [&](Lifetime& lifetime) {
    lifetime.last = std::max(lifetime.last, static_cast<int>(loop.end) - 1);
  };
  for (Lifetime& lifetime : lifetimes_) {
    if (lifetime.first < begin && lifetime.last >= begin) keep(lifetime);
  }
  for (const ValueId value : graph.inputs) {
    const std::optional<size_t> input = slots_[value].lifetime;
    if (input && lifetimes_[*input].last >= begin) keep(lifetimes_[*input]);
  }
  if (loop.kind != Loop::Kind::kFixed) keep(lifetimes_[slots_[loop.control].lifetime.value()]);
}

absl::Status PlanArena::Allocate(Device& device) {
  for (const int64_t bytes : plan_.buffer_bytes) {
    ASSIGN_OR_RETURN(buffers_.emplace_back(), device.Allocate(bytes, {}));
  }
  return absl::OkStatus();
}

Range PlanArena::RangeOf(ValueId value) const {
  const Slot& slot = slots_[value];
  if (slot.resident) return {&stand_ins_[*slot.resident], 0, slot.bytes};
  if (!slot.lifetime) return {nullptr, 0, slot.bytes};
  const MemoryPlan::Place& place = plan_.places[*slot.lifetime];
  return {buffers_[place.buffer].get(), place.offset, slot.bytes};
}

}  // namespace litegpu
