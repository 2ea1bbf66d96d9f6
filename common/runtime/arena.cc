#include "common/runtime/arena.h"

#include <algorithm>
#include <iterator>

namespace litegpu {

absl::StatusOr<PlanArena> PlanArena::LayOut(const Graph& graph,
                                            std::span<const Dispatch> dispatches,
                                            std::span<const Loop> loops, const DeviceInfo& info) {
  PlanArena arena;
  for (const Value& value : graph.values) {
    arena.slots_.push_back({.bytes = info.BoundBytes(value.bytes()), .resident = value.resident});
    if (value.resident && *value.resident >= std::ssize(arena.placeholders_))
      arena.placeholders_.resize(*value.resident + 1);
  }
  arena.FindLifetimes(graph, dispatches, /*keep_inputs=*/info.unified_memory || info.direct_inputs);
  ForEachLoop(loops, [&](const Loop& loop) { arena.KeepThrough(loop, graph); });
  const Limits& limits = info.limits;
  for (const Lifetime& lifetime : arena.lifetimes_) {
    if (lifetime.bytes > limits.binding_bytes) {
      return Unsupported("a tensor of ", lifetime.bytes,
                         " bytes is above the device's bindings of ", limits.binding_bytes);
    }
  }
  RETURN_IF_ERROR(arena.PlaceAll(/*ports=*/false, limits));
  if (!arena.plan_.buffer_bytes.empty()) arena.shared_bytes_ = arena.plan_.buffer_bytes.front();
  arena.first_port_buffer_ = arena.plan_.buffer_bytes.size();
  RETURN_IF_ERROR(arena.PlaceAll(/*ports=*/true, limits));
  return arena;
}

void PlanArena::FindLifetimes(const Graph& graph, std::span<const Dispatch> dispatches,
                              bool keep_inputs) {
  const int steps = static_cast<int>(dispatches.size());
  int first_concurrent = 0;
  for (int step = 0; step < steps; ++step) {
    if (!dispatches[step].concurrent) first_concurrent = step;
    for (const Dispatch::Binding& binding : dispatches[step].bindings) {
      if (!binding.is_tensor()) continue;
      Slot& slot = slots_[binding.value];
      slot.written |= binding.written;
      if (slot.resident) continue;
      if (!slot.lifetime) {
        slot.lifetime = lifetimes_.size();
        lifetimes_.push_back({slot.bytes, first_concurrent, step});
      }
      lifetimes_[*slot.lifetime].last = step;
    }
  }
  for (const ValueId value : graph.inputs) {
    Slot& slot = slots_[value];
    slot.is_port = true;
    if (!slot.lifetime) continue;
    lifetimes_[*slot.lifetime].first = 0;
    if (keep_inputs) lifetimes_[*slot.lifetime].last = steps - 1;
  }
  for (const ValueId value : graph.Results()) {
    Slot& slot = slots_[value];
    slot.is_port = true;
    if (slot.written && slot.lifetime) lifetimes_[*slot.lifetime].last = steps - 1;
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

absl::Status PlanArena::PlaceAll(bool ports, const Limits& limits) {
  std::vector<size_t> chosen;
  for (const Slot& slot : slots_) {
    if (slot.lifetime && slot.is_port == ports) chosen.push_back(*slot.lifetime);
  }
  if (chosen.empty()) return absl::OkStatus();
  std::ranges::sort(chosen);
  std::vector<Lifetime> lifetimes(chosen.size());
  std::ranges::transform(chosen, lifetimes.begin(), [&](size_t one) { return lifetimes_[one]; });
  ASSIGN_OR_RETURN(const MemoryPlan part,
                   PlanMemory(lifetimes, limits.alignment, limits.buffer_bytes));
  const auto earlier = static_cast<int>(plan_.buffer_bytes.size());
  plan_.places.resize(lifetimes_.size());
  for (size_t i = 0; i < chosen.size(); ++i)
    plan_.places[chosen[i]] = {earlier + part.places[i].buffer, part.places[i].offset};
  std::ranges::copy(part.buffer_bytes, std::back_inserter(plan_.buffer_bytes));
  return absl::OkStatus();
}

absl::Status PlanArena::Allocate(Device& device) {
  if (shared_bytes_ > 0) buffers_.push_back(std::make_unique<Buffer>());
  while (buffers_.size() < plan_.buffer_bytes.size()) {
    const int64_t bytes = plan_.buffer_bytes[buffers_.size()];
    const bool has_ports = buffers_.size() >= first_port_buffer_;
    ASSIGN_OR_RETURN(buffers_.emplace_back(),
                     has_ports ? device.AllocateForTransfers(bytes) : device.Allocate(bytes, {}));
  }
  return absl::OkStatus();
}

Range PlanArena::RangeOf(ValueId value) const {
  const Slot& slot = slots_[value];
  if (slot.resident) return {&placeholders_[*slot.resident], 0, slot.bytes};
  if (!slot.lifetime) return {nullptr, 0, slot.bytes};
  const MemoryPlan::Place& place = plan_.places[*slot.lifetime];
  return {buffers_[place.buffer].get(), place.offset, slot.bytes};
}

}  // namespace litegpu
