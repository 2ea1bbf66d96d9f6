#include <algorithm>
#include <cmath>
#include <optional>
#include <variant>
#include <vector>

#include "common/passes/decoding.h"
#include "common/passes/usage.h"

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
  if (scatter == nullptr || !scatter->distinct || !IsWholeFloats(graph, op.destination) ||
      !op.inputs[Scatter::kStart].Is(Opcode::kLoad))
    return false;
  const Value& start = graph.values[op.inputs[Scatter::kStart].operands().front().value];
  return start.constant == nullptr &&
         (!start.resident || start.resident != graph.values[op.destination.value].resident);
}

}  // namespace

void AllowSkipping(Graph& graph) {
  if (!graph.policy.allows_skipping()) return;
  // For each value, the cache that a guard can watch and that it is, or is a copy of.
  std::vector<std::optional<ValueId>> caches(graph.values.size());
  for (ValueId value = 0; value < std::ssize(caches); ++value) {
    if (graph.values[value].in_range) caches[value] = value;
  }
  const auto cache_of = [&](const Expression& load) -> std::optional<ValueId> {
    if (!load.Is(Opcode::kLoad)) return std::nullopt;
    const Operand& operand = load.operands().front();
    return operand.type == DataType::kFloat32 ? caches[operand.value] : std::nullopt;
  };
  for (Op& op : graph.ops) {
    if (RewritesCache(graph, op)) caches[op.destination.value] = op.destination.value;
    if (op.As<Map>() != nullptr && IsWholeFloats(graph, op.destination) &&
        !caches[op.destination.value])
      caches[op.destination.value] = cache_of(op.epilogue);
    auto* attention = std::get_if<Attention>(&op.primitive);
    if (attention == nullptr || !IsMonotone(op.inputs[Attention::kFormula])) continue;
    const std::optional<ValueId> keys = cache_of(op.inputs[Attention::kKeys]);
    const std::optional<ValueId> values = cache_of(op.inputs[Attention::kValues]);
    if (!keys || !values) continue;
    attention->may_skip = true;
    graph.values[*keys].in_range = graph.values[*values].in_range = true;
  }
}

}  // namespace litegpu
