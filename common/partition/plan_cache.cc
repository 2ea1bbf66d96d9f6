#include "common/partition/plan_cache.h"

#include <algorithm>
#include <utility>

namespace litegpu {

PlanKey PlanKey::Of(const Stage& stage, Bindings& io) {
  PlanKey key;
  for (const auto& [tensor, shape] : stage.shapes_used) {
    Input& input = key.inputs.emplace_back(Input{tensor, shape});
    if (std::ranges::count(stage.values_used, tensor) == 0) continue;
    const std::byte* const value = io.ValueOf(tensor).data;
    input.value.assign(value, value + io[tensor].bytes());
  }
  for (const Binding* const port : io.ports()) key.first_sharers.push_back(port->first_sharer);
  return key;
}

bool PlanKey::HoldsFor(Bindings& io) const {
  return std::ranges::equal(io.ports(), first_sharers, {}, &Binding::first_sharer) &&
         std::ranges::all_of(inputs, [&](const Input& input) {
           if (io[input.tensor].present_shape() != input.shape) return false;
           if (input.value.empty()) return true;
           const std::byte* const value = io.ValueOf(input.tensor).data;
           return value != nullptr && std::equal(input.value.begin(), input.value.end(), value);
         });
}

CompiledStage* PlanCache::Find(Bindings& io) {
  const auto found = std::ranges::find_if(
      entries_, [&](const CompiledStage& entry) { return entry.key.HoldsFor(io); });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return latest();
}

bool PlanCache::MakeRoomFor(const PlanKey& key) {
  // Each plan has its own memory for inputs and results; all else is shared.
  constexpr size_t kPlansKept = 4;
  constexpr size_t kVaryingShapes = 3;
  if (entries_.size() >= kPlansKept) entries_.pop_back();
  if (shapes_seen_.size() < kVaryingShapes && std::ranges::count(shapes_seen_, key.inputs) == 0)
    shapes_seen_.push_back(key.inputs);
  return shapes_seen_.size() == kVaryingShapes;
}

CompiledStage& PlanCache::Add(CompiledStage compiled) {
  // Such a plan was for the model's stored shapes, which the application does not use.
  entries_.remove_if([](const CompiledStage& entry) { return !entry.has_run; });
  return entries_.emplace_front(std::move(compiled));
}

}  // namespace litegpu
