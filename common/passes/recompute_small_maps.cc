#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// So many operations take less time than a dispatch.
constexpr int64_t kMostRecomputedTerms = 1 << 18;
constexpr size_t kMostRecomputingReaders = 4;
constexpr size_t kMostRecomputingTerms = 256;
// How often a chain of maps may branch off into a reader that stays. A counter would else grow in
// each unrolled iteration, and each would need a program of its own.
constexpr int kMostBranches = 2;

// The formula of `op` that is computed once for each of its elements, if there is one.
Expression* ElementwiseInput(Op& op) {
  if (op.As<Map>() != nullptr) return &op.epilogue;
  if (op.As<Reduce>() != nullptr) return &op.inputs.front();
  return op.As<Gather>() != nullptr ? &op.inputs[Gather::kIndices] : nullptr;
}

// `reader` with the formula of `map` in place of each load of its result.
std::optional<Op> Recomputing(Op reader, const Op& map) {
  const ValueId value = map.destination.value;
  Expression* formula = ElementwiseInput(reader);
  while (formula != nullptr) {
    const auto load = std::ranges::find(formula->operands(), value, &Operand::value);
    if (load == formula->operands().end()) break;
    const std::optional<Expression> selected = map.epilogue.Select(load->view);
    if (!selected || load->type != map.destination.type ||
        load->view.count() * std::ssize(selected->terms()) > kMostRecomputedTerms)
      return std::nullopt;
    const auto index = static_cast<int>(load - formula->operands().begin());
    *formula = formula->Substitute(index, *selected).WithoutRepeats();
  }
  bool still_reads = false;
  reader.ForEachRead([&](const Operand& operand) { still_reads |= operand.value == value; });
  if (still_reads) return std::nullopt;
  MergeOrigins(reader, map);
  return reader;
}

}  // namespace

void RecomputeSmallMaps(Graph& graph, int max_bindings) {
  const Usage usage(graph);
  const std::vector<std::vector<int>> readers = ReadersByValue(graph);
  std::vector<bool> erased(graph.ops.size());
  const auto may_go = [&](int index) {
    const Op& op = graph.ops[index];
    const size_t count = readers[op.destination.value].size();
    return op.As<Map>() != nullptr && usage.Producer(op.destination) == index && count > 0 &&
           count <= kMostRecomputingReaders;
  };
  std::vector<int> branches(graph.ops.size());
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    if (!may_go(index)) continue;
    const Op& map = graph.ops[index];
    // A map's operands are written before it, so their own turns are over.
    const std::vector<int>& list = readers[map.destination.value];
    const auto continues = [&](int reader) {
      return may_go(reader) &&
             graph.ops[reader].destination.view.count() == map.destination.view.count();
    };
    const int branched = branches[index] + (std::ranges::all_of(list, continues) ? 0 : 1);
    if (branched > kMostBranches) continue;
    std::vector<Op> fused;
    for (const int reader : list) {
      std::optional<Op> one = Recomputing(graph.ops[reader], map);
      if (!one || !FitsOneKernel(graph, *one, max_bindings, kMostRecomputingTerms)) break;
      fused.push_back(*std::move(one));
    }
    if (fused.size() < list.size()) continue;
    for (size_t i = 0; i < list.size(); ++i) {
      graph.ops[list[i]] = std::move(fused[i]);
      branches[list[i]] = std::max(branches[list[i]], branched);
    }
    erased[index] = true;
  }
  EraseOps(graph, erased);
}

}  // namespace litegpu
