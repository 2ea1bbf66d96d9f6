#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/graph/work.h"
#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// So many operations take less time than a dispatch.
constexpr double kMostRecomputedTerms = 1 << 20;
constexpr size_t kMostRecomputingReaders = 4;
constexpr size_t kMostRecomputingTerms = 256;
// How often a chain of maps may branch off into a reader that stays. A counter would else grow in
// each unrolled iteration, and each would need a program of its own.
constexpr int kMostBranches = 2;

// A formula of an op, and about how many elements of it the op's kernel computes.
struct Site {
  Expression* formula;
  double elements;
};

// The formulas of `op` that its kernels take in any form. Fast kernels for integer products, for
// weights and for attention need plain loads.
std::vector<Site> SitesOf(Op& op, bool half_storage) {
  // How many columns a thread uses an element of a product's source for.
  constexpr double kReuse = 8;
  const auto results = static_cast<double>(op.destination.view.count());
  std::vector<Site> sites = {{&op.epilogue, results}};
  const auto* convolution = op.As<Convolution>();
  const bool product = op.As<MatMul>() != nullptr || op.As<GatedProduct>() != nullptr ||
                       (convolution != nullptr && convolution->window.pointwise());
  if (product && !half_storage && op.inputs.front().type() == Arithmetic::kFloat)
    sites.push_back({&op.inputs.front(), Flops(op) / 2 / kReuse});
  if (op.As<Reduce>() != nullptr || op.As<RowReduce>() != nullptr || op.As<Pool>() != nullptr ||
      op.As<Pad>() != nullptr || op.As<Gather>() != nullptr) {
    for (Expression& input : op.inputs) sites.push_back({&input, Flops(op)});
  }
  return sites;
}

// `reader` with the formula of `map` in place of each load of its result. `terms` grows by what
// that costs.
std::optional<Op> Recomputing(Op reader, const Op& map, bool half_storage, double& terms) {
  const ValueId value = map.destination.value;
  for (const auto& [formula, elements] : SitesOf(reader, half_storage)) {
    const auto loads = std::ranges::count(formula->operands(), value, &Operand::value);
    if (loads == 0) continue;
    std::optional<Expression> inlined = Inlining(*formula, map.destination, map.epilogue);
    if (!inlined) return std::nullopt;
    terms += elements * static_cast<double>(loads * std::ssize(map.epilogue.terms()));
    *formula = *std::move(inlined);
  }
  bool still_reads = false;
  reader.ForEachRead([&](const Operand& operand) { still_reads |= operand.value == value; });
  if (still_reads) return std::nullopt;
  MergeOrigins(reader, map);
  return reader;
}

}  // namespace

void RecomputeSmallMaps(Graph& graph, int max_bindings, bool half_storage) {
  const Usage usage(graph);
  const std::vector<std::vector<int>> readers = ReadersByValue(graph);
  std::vector<bool> erased(graph.ops.size());
  const auto may_go = [&](int index) {
    const Op& op = graph.ops[index];
    const size_t count = readers[op.destination.value].size();
    return op.As<Map>() != nullptr && !op.epilogue.StoresAtIndex() &&
           usage.Producer(op.destination) == index && count > 0 && count <= kMostRecomputingReaders;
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
    // What the map itself takes is saved.
    double terms = -static_cast<double>(map.destination.view.count()) *
                   static_cast<double>(map.epilogue.terms().size());
    for (const int reader : list) {
      std::optional<Op> one = Recomputing(graph.ops[reader], map, half_storage, terms);
      if (!one || !FitsOneKernel(graph, *one, max_bindings, kMostRecomputingTerms)) break;
      fused.push_back(*std::move(one));
    }
    if (fused.size() < list.size() || terms > kMostRecomputedTerms) continue;
    for (size_t i = 0; i < list.size(); ++i) {
      graph.ops[list[i]] = std::move(fused[i]);
      branches[list[i]] = std::max(branches[list[i]], branched);
    }
    erased[index] = true;
  }
  EraseOps(graph, erased);
}

}  // namespace litegpu
