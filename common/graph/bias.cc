#include "common/graph/bias.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace litegpu {
namespace {

// A table of positions has other values for each row, and is no bias.
double SizeIfBias(const Operand& operand, const Graph& graph) {
  const ConstantPtr& constant = graph.values[operand.value].constant;
  if (constant == nullptr || !IsFloat(operand.type) || !operand.view.Repeats()) return 0;
  const auto [low, high] = operand.view.Extent();
  double squares = 0;
  for (int64_t at = low; at < high; ++at)
    squares += std::pow(LoadElement(operand.type, constant->data(), at).real, 2);
  return high > low ? std::sqrt(squares / static_cast<double>(high - low)) : 0;
}

double BiasSizeIn(const Expression& formula, const Graph& graph) {
  double size = 0;
  for (const Term& term : formula.terms()) {
    if (term.opcode != Opcode::kAdd && term.opcode != Opcode::kSub) continue;
    for (const int argument : {term.arguments[0], term.arguments[1]}) {
      const Term& added = formula.terms()[argument];
      if (added.opcode == Opcode::kLoad)
        size = std::max(size, SizeIfBias(formula.operands()[added.arguments[0]], graph));
    }
  }
  return size;
}

}  // namespace

double BiasSize(const Op& op, const Graph& graph) {
  // An op of two layers has the first one's epilogue among its inputs.
  double size = BiasSizeIn(op.epilogue, graph);
  for (const Expression& input : op.inputs) {
    if (std::ranges::count(input.terms(), Opcode::kResult, &Term::opcode) > 0)
      size = std::max(size, BiasSizeIn(input, graph));
  }
  return size;
}

}  // namespace litegpu
