#include "delegate/partition/size_judge.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "delegate/partition/partitioner.h"

namespace litegpu {

bool SizeJudge::Precedent::Covers(const Dims& other) const {
  return verdict.pays ? std::ranges::equal(other, sizes, std::greater_equal())
                      : std::ranges::equal(other, sizes, std::less_equal());
}

void SizeJudge::ReadSizes(Surroundings& surroundings) {
  sizes_.clear();
  for (const int tensor : shaping_) {
    const HostTensor host = surroundings.Input(tensor);
    sizes_.insert(sizes_.end(), host.shape.begin(), host.shape.end());
    if (host.data == nullptr || !deciding_.contains(tensor)) continue;
    const DataType type = piece_.shared->subgraph.tensors[tensor].type;
    for (int64_t i = 0; i < ElementCount(host.shape); ++i)
      sizes_.push_back(LoadElement(type, host.data, i).integer);
  }
}

const Verdict* SizeJudge::Judge(HostSurroundings& surroundings) {
  constexpr size_t kMostPrecedents = 32;
  ReadSizes(surroundings);
  for (const Precedent& precedent : precedents_) {
    if (precedent.Covers(sizes_)) return &precedent.verdict;
  }

  const absl::StatusOr<Engine*> engine = session_.engines().Current();
  if (!engine.ok()) return &unjudged_;
  const absl::StatusOr<Stage> first =
      LowerStage(piece_.node_set(), 0, session_.CapabilitiesOf(**engine),
                 [&](int tensor) { return surroundings.Input(tensor); });
  const bool needs_values =
      first.ok() ? first->end < piece_.nodes.size() : IsUnknownValue(first.status());
  if (needs_values && !surroundings.running()) return nullptr;
  if (!first.ok()) return &unjudged_;

  const size_t tensors_seen = shaping_.size() + deciding_.size();
  for (const auto& [tensor, shape] : first->shapes_used) shaping_.insert(tensor);
  deciding_.insert(first->values_used.begin(), first->values_used.end());
  if (shaping_.size() + deciding_.size() > tensors_seen) precedents_.clear();
  ReadSizes(surroundings);
  Precedent latest{sizes_, Weigh(*first, **engine)};
  std::erase_if(precedents_, [&](const Precedent& old) { return latest.Covers(old.sizes); });
  if (precedents_.size() >= kMostPrecedents) precedents_.erase(precedents_.begin());
  return &precedents_.emplace_back(std::move(latest)).verdict;
}

Verdict SizeJudge::Weigh(const Stage& first, Engine& engine) const {
  // The sizes in later stages are known only once the device has run this one.
  Work work;
  for (const int node : std::span(piece_.nodes).subspan(first.end)) {
    work += DryRun(*piece_.shared, node, session_.CapabilitiesOf(engine)).value_or(Work());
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
  Verdict verdict = litegpu::Weigh(work, engine.costs(), engine.device());
  verdict.reason.insert(0, "at its present sizes it is ");
  return verdict;
}

}  // namespace litegpu
