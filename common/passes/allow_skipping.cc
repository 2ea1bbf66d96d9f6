#include <algorithm>
#include <cmath>
#include <variant>
#include <vector>

#include "common/passes/decoding.h"

namespace litegpu {
namespace {

bool IsOrdinaryFactor(const Term& term) {
  return term.opcode == Opcode::kLiteral && std::isnormal(static_cast<float>(term.literal.real));
}

// Whether each element of `formula` only rises or only falls with its result.
bool IsMonotone(const Expression& formula) {
  using enum Opcode;
  const std::vector<Term>& terms = formula.terms();
  std::vector<bool> varies;
  for (const Term& term : terms) {
    const auto [a, b, c] = term.arguments;
    const auto varying =
        std::count_if(term.arguments.begin(), term.arguments.begin() + ArgumentCount(term.opcode),
                      [&](int argument) { return varies[argument]; });
    varies.push_back(term.opcode == kResult || varying > 0);
    if (varying == 0) continue;
    switch (term.opcode) {
      case kAdd:
      case kSub:
      case kMin:
      case kMax:
      case kNeg:
      case kFinite:
      case kTanh:
        if (varying > 1) return false;
        break;
      case kMul:
        if (!IsOrdinaryFactor(terms[a]) && !IsOrdinaryFactor(terms[b])) return false;
        break;
      case kDiv:
        if (!IsOrdinaryFactor(terms[b])) return false;
        break;
      case kSelect:
        if (varies[a]) return false;
        break;
      default:
        return false;
    }
  }
  return true;
}

// Whether `op` copies a whole cache as it updates it, so that a guard can see every element.
bool RewritesCache(const Graph& graph, const Op& op) {
  const auto* scatter = op.As<Scatter>();
  if (scatter == nullptr || !scatter->distinct || op.destination.type != DataType::kFloat32 ||
      op.destination != graph.Whole(op.destination.value) ||
      !op.inputs[Scatter::kStart].Is(Opcode::kLoad))
    return false;
  const Value& start = graph.values[op.inputs[Scatter::kStart].operands().front().value];
  return start.constant == nullptr &&
         (!start.resident || start.resident != graph.values[op.destination.value].resident);
}

}  // namespace

void AllowSkipping(Graph& graph) {
  if (!graph.caution.allows_skipping()) return;
  std::vector<bool> rewritten(graph.values.size());
  const auto can_be_tame = [&](const Expression& cache) {
    if (!cache.Is(Opcode::kLoad)) return false;
    const Operand& operand = cache.operands().front();
    return operand.type == DataType::kFloat32 &&
           (graph.values[operand.value].tame || rewritten[operand.value]);
  };
  for (Op& op : graph.ops) {
    if (RewritesCache(graph, op)) rewritten[op.destination.value] = true;
    auto* attention = std::get_if<Attention>(&op.primitive);
    if (attention == nullptr || !IsDecoding(*attention) ||
        !IsMonotone(op.inputs[Attention::kFormula]) || !can_be_tame(op.inputs[Attention::kKeys]) ||
        !can_be_tame(op.inputs[Attention::kValues]))
      continue;
    attention->may_skip = true;
    for (const int slot : {Attention::kKeys, Attention::kValues})
      graph.values[op.inputs[slot].operands().front().value].tame = true;
  }
}

}  // namespace litegpu
