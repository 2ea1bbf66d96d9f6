#include "delegate/partition/shape_decisions.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "delegate/partition/dry_run.h"

namespace litegpu {

bool ShapeDecisions::Precedent::Covers(const Dims& other) const {
  return decision.profitable ? std::ranges::equal(other, sizes, std::greater_equal())
                             : std::ranges::equal(other, sizes, std::less_equal());
}

void ShapeDecisions::ReadSizes(Bindings& io) {
  sizes_.clear();
  for (const int tensor : shaping_) {
    const InputValue value = io.ValueOf(tensor);
    sizes_.insert(sizes_.end(), value.shape.begin(), value.shape.end());
    if (value.data == nullptr || !deciding_.contains(tensor)) continue;
    const DataType type = partition_.subgraph->tensors[tensor].type;
    for (int64_t i = 0; i < ElementCount(value.shape); ++i)
      sizes_.push_back(LoadElement(type, value.data, i).integer);
  }
}

const Decision* ShapeDecisions::For(Bindings& io) {
  constexpr size_t kMostPrecedents = 32;
  ReadSizes(io);
  for (const Precedent& precedent : precedents_) {
    if (precedent.Covers(sizes_)) return &precedent.decision;
  }

  const absl::StatusOr<Engine*> engine = session_.engines()->Current();
  if (!engine.ok()) return &undecided_;
  const absl::StatusOr<Stage> first = LowerStage(partition_, 0, session_.capabilities(),
                                                 [&](int tensor) { return io.ValueOf(tensor); });
  const bool needs_values =
      first.ok() ? first->end < partition_.nodes.size() : IsUnknownValue(first.status());
  if (needs_values && !io.running()) return nullptr;
  if (!first.ok()) return &undecided_;

  const size_t tensors_seen = shaping_.size() + deciding_.size();
  for (const auto& [tensor, shape] : first->shapes_used) shaping_.insert(tensor);
  deciding_.insert(first->values_used.begin(), first->values_used.end());
  if (shaping_.size() + deciding_.size() > tensors_seen) precedents_.clear();
  ReadSizes(io);
  Precedent latest{sizes_, Weigh(*first, **engine)};
  std::erase_if(precedents_, [&](const Precedent& old) { return latest.Covers(old.sizes); });
  if (precedents_.size() >= kMostPrecedents) precedents_.erase(precedents_.begin());
  return &precedents_.emplace_back(std::move(latest)).decision;
}

Decision ShapeDecisions::Weigh(const Stage& first, Engine& engine) const {
  // The sizes in later stages are known only once the device has run this one.
  Work work;
  for (const int node : std::span(partition_.nodes).subspan(first.end)) {
    work += DryRun(*partition_.subgraph, node, session_.capabilities()).value_or(Work());
    work.round_trips = 1;
  }
  if (work.multiplies)
    return {true, "the sizes of its products depend on values that it computes, and may be large"};
  work += WorkOf(first.graph);
  work.round_trips += 1;
  for (const auto* ports : {&first.inputs, &first.outputs}) {
    for (const Stage::Port& port : *ports)
      work.copied_bytes += static_cast<double>(ByteCount(port.type, ElementCount(port.shape)));
  }
  Decision decision = litegpu::Weigh(work, engine);
  decision.reason.insert(0, "at its present sizes it is ");
  return decision;
}

}  // namespace litegpu
