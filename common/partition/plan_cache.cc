#include "common/partition/plan_cache.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace litegpu {

namespace {

// A plan has its own memory for inputs, results and commands; all else is shared.
constexpr int64_t kMostBytesOfAllPlans = 48 << 20;
// A driver may also limit the number of its allocations.
constexpr int64_t kLeastPlanBytes = 256 << 10;

std::atomic<int64_t> all_plans_bytes = 0;

}  // namespace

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

PlanCache::Entry::Entry(CompiledStage stage)
    : compiled(std::move(stage)), bytes(std::max(compiled.plan->own_bytes(), kLeastPlanBytes)) {
  all_plans_bytes += bytes;
}

PlanCache::Entry::~Entry() { all_plans_bytes -= bytes; }

CompiledStage* PlanCache::Find(Bindings& io) {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.compiled.key.HoldsFor(io); });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return latest();
}

void PlanCache::MakeRoom() {
  while (entries_.size() > 1 && all_plans_bytes > kMostBytesOfAllPlans) entries_.pop_back();
}

CompiledStage& PlanCache::Add(CompiledStage compiled) {
  // Such a plan was for the model's stored shapes, which the application does not use.
  entries_.remove_if([](const Entry& entry) { return !entry.compiled.has_run; });
  return entries_.emplace_front(std::move(compiled)).compiled;
}

}  // namespace litegpu
