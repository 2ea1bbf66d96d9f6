#include "common/passes/usage.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "common/graph/work.h"

namespace litegpu {

namespace {

// Whether a long op's last kernel reads what an earlier one found, besides all its operands.
bool MayReadScratch(const Op& op) {
  return op.As<Scan>() != nullptr || op.As<Normalize>() != nullptr || op.As<TopK>() != nullptr ||
         op.As<Reduce>() != nullptr || op.As<Pool>() != nullptr || op.As<Suppress>() != nullptr ||
         op.As<RowReduce>() != nullptr;
}

}  // namespace

Usage::Usage(const Graph& graph)
    : graph_(graph), writer_(graph.values.size(), -1), reads_(graph.values.size()) {
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    const Op& op = graph.ops[index];
    if (op.destination == graph.Whole(op.destination.value)) writer_[op.destination.value] = index;
    CountReads(op, 1);
  }
  for (const ValueId value : graph.Results()) ++reads_[value];
}

int Usage::Producer(const Operand& operand) const {
  const int index = writer_[operand.value];
  if (index < 0 || operand.type != graph_.values[operand.value].type) return -1;
  return graph_.ops[index].destination == graph_.Whole(operand.value) ? index : -1;
}

int Usage::PrivateProducer(const Expression& input) const {
  if (input.operands().size() != 1) return -1;
  const Operand& operand = input.operands()[0];
  return operand == graph_.Whole(operand.value) && Reads(operand.value) == 1 ? Producer(operand)
                                                                             : -1;
}

void Usage::CountReads(const Op& op, int change) {
  op.ForEachRead([&](const Operand& operand) { reads_[operand.value] += change; });
}

std::vector<std::vector<int>> ReadersByValue(const Graph& graph) {
  std::vector<std::vector<int>> readers(graph.values.size());
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    graph.ops[index].ForEachRead([&](const Operand& operand) {
      std::vector<int>& list = readers[operand.value];
      if (list.empty() || list.back() != index) list.push_back(index);
    });
  }
  for (const ValueId value : graph.Results()) readers[value].clear();
  return readers;
}

bool FitsOneKernel(const Graph& graph, const Op& op, int max_bindings, size_t most_terms) {
  // A map has a thread for each vector. Any other kernel would run a formula's loops within its
  // own.
  constexpr int64_t kMostMapRounds = 192;
  constexpr ValueId kConstants = -1;
  absl::InlinedVector<ValueId, 8> bound = {op.destination.value};
  if (op.state && op.state->value != op.destination.value) bound.push_back(op.state->value);
  op.ForEachRead([&](const Operand& operand) {
    const ValueId binding =
        graph.values[operand.value].constant != nullptr ? kConstants : operand.value;
    if (std::ranges::find(bound, binding) == bound.end()) bound.push_back(binding);
  });
  const auto small = [&](const Expression& expression) {
    return expression.terms().size() <= most_terms &&
           LoopRounds(expression) <= (op.As<Map>() != nullptr ? kMostMapRounds : 0);
  };
  return std::ssize(bound) + (MayReadScratch(op) ? 1 : 0) <= max_bindings && small(op.epilogue) &&
         std::ranges::all_of(op.inputs, small);
}

void EraseOps(Graph& graph, const std::vector<bool>& erased) {
  std::vector<Op> kept;
  std::vector<size_t> positions = {0};
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    if (!erased[index]) kept.push_back(std::move(graph.ops[index]));
    positions.push_back(kept.size());
  }
  MoveLoops(graph.loops, positions);
  graph.ops = std::move(kept);
}

std::optional<Expression> Inlining(Expression formula, const Operand& result,
                                   const Expression& replacement) {
  while (true) {
    const auto load = std::ranges::find(formula.operands(), result.value, &Operand::value);
    if (load == formula.operands().end()) return formula;
    const auto index = static_cast<int>(load - formula.operands().begin());
    const std::optional<Expression> selected = replacement.Select(load->view);
    if (!selected || load->type != result.type || !formula.LoadsPlainly(index)) return std::nullopt;
    formula = formula.Substitute(index, *selected).WithoutRepeats();
  }
}

bool IsRowReduction(const Op& op) {
  const auto* reduce = op.As<Reduce>();
  return reduce != nullptr && op.inputs.front().type() != Arithmetic::kLong &&
         (reduce->combine == Combine::kSum || reduce->combine == Combine::kMin ||
          reduce->combine == Combine::kMax);
}

void MergeOrigins(Op& op, const Op& merged) {
  std::vector<int> origins;
  std::ranges::set_union(op.origins, merged.origins, std::back_inserter(origins));
  op.origins = std::move(origins);
}

}  // namespace litegpu
