// The part of GraphBuilder that makes loops.

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "common/builder/builder.h"

namespace litegpu {

namespace {

template <typename T>
std::vector<T> TakeFrom(std::vector<T>& list, size_t first) {
  const auto begin = list.begin() + static_cast<ptrdiff_t>(first);
  std::vector<T> taken(std::make_move_iterator(begin), std::make_move_iterator(list.end()));
  list.erase(begin, list.end());
  return taken;
}

}  // namespace

GraphBuilder::Mark GraphBuilder::Here() const {
  return {graph_.ops.size(), graph_.checks.size(), graph_.loops.size(), status_};
}

void GraphBuilder::Rewind(const Mark& mark) {
  graph_.ops.resize(mark.ops);
  graph_.checks.resize(mark.checks);
  graph_.loops.resize(mark.loops);
  status_ = mark.status;
}

bool GraphBuilder::OnlyComputesSince(const Mark& mark) const {
  return graph_.checks.size() == mark.checks && graph_.loops.size() == mark.loops;
}

std::vector<RangeCheck> GraphBuilder::TakeChecks(const Mark& since) {
  return TakeFrom(graph_.checks, since.checks);
}

void GraphBuilder::Assign(const Tensor& carried, const Tensor& value) {
  if (!status_.ok() || carried.count() == 0) return;
  graph_.ops.push_back(
      {.primitive = Map{}, .epilogue = Read(value), .destination = carried.operand});
  if (origin_ >= 0) graph_.ops.back().origins = {origin_};
}

Tensor GraphBuilder::Carry(const Tensor& first) {
  Tensor carried = NewTensor(first.type, first.shape);
  graph_.values[carried.operand.value].carried = true;
  Assign(carried, first);
  return carried;
}

void GraphBuilder::CloseLoop(Loop loop, const Mark& begin, const std::vector<Tensor>& carried,
                             std::vector<Tensor> next) {
  for (Tensor& value : next) {
    // One copy must not read what another has overwritten.
    const bool is_carried = std::ranges::any_of(
        carried, [&](const Tensor& one) { return one.operand.value == value.operand.value; });
    value = is_carried ? Evaluate(Read(value), value.type, value.shape) : Materialize(value);
  }
  loop.begin = begin.ops;
  loop.copies = graph_.ops.size();
  for (size_t i = 0; i < carried.size(); ++i) Assign(carried[i], next[i]);
  loop.end = graph_.ops.size();
  loop.inner = TakeFrom(graph_.loops, begin.loops);
  graph_.loops.push_back(std::move(loop));
}

}  // namespace litegpu
