// A guard watches the range of each narrowed tensor as a whole. The rules here are for the
// precision of single elements, which no guard sees.
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

using enum Opcode;

// Whether a small error in an argument can change the result by a whole step.
bool Amplifies(const Term& term, const std::vector<Term>& terms) {
  if (term.opcode == kCast)
    return term.type != Arithmetic::kFloat && terms[term.arguments[0]].type == Arithmetic::kFloat;
  constexpr std::array kSensitive = {kFloor, kCeil, kRoundEven, kRoundAway, kRem,
                                     kSin,   kCos,  kEqual,     kLog,       kAtan2};
  return std::ranges::count(kSensitive, term.opcode) > 0;
}

bool Divides(const Term& term, const std::vector<Term>& terms) {
  return term.opcode == kRsqrt ||
         (term.opcode == kDiv && terms[term.arguments[1]].opcode != kLiteral);
}

// Whether ordinary arguments give results of very different sizes.
bool Stretches(const Term& term, const std::vector<Term>&) {
  return term.opcode == kExp || term.opcode == kPow ||
         (term.opcode == kMul && term.arguments[0] == term.arguments[1]);
}

bool AnyTerm(const Expression& expression, bool (*test)(const Term&, const std::vector<Term>&)) {
  return std::ranges::any_of(expression.terms(),
                             [&](const Term& term) { return test(term, expression.terms()); });
}

bool PicksPositions(const Op& op) {
  const auto* reduce = op.As<Reduce>();
  const auto* pool = op.As<Pool>();
  // A running sum of integers numbers the elements that a comparison has chosen.
  const bool counts = op.As<Scan>() != nullptr && op.inputs.front().type() != Arithmetic::kFloat;
  return op.As<TopK>() != nullptr || op.As<Suppress>() != nullptr || counts ||
         (reduce != nullptr && GivesPosition(reduce->combine)) ||
         (pool != nullptr && GivesPosition(pool->combine));
}

class Narrower {
 public:
  Narrower(Graph& graph, int max_bindings)
      : graph_(graph), max_bindings_(max_bindings), needs_(graph.values.size()) {}

  void Run() {
    for (const ValueId value : graph_.inputs) needs_[value].wide = true;
    for (const ValueId value : graph_.Results()) needs_[value].wide = true;
    for (const Op& op : graph_.ops) FindFewChannels(op);
    for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) {
      KeepResult(*op);
      KeepOperands(*op);
    }
    for (Op& op : graph_.ops) op.ForEachOperand([&](Operand& operand) { Narrow(operand); });
  }

 private:
  struct Needs {
    bool wide = false;
    // These two pass from an op's result to its operands, back to the last product.
    bool exact = false;
    bool divisor = false;
    // This passes from an op's operands to its result, on to the next product.
    bool few_channels = false;
  };

  static bool IsProduct(const Op& op) {
    return op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr ||
           op.As<DepthwisePointwise>() != nullptr || op.As<SmallLayers>() != nullptr ||
           op.As<NormedProducts>() != nullptr || op.As<GatherMatMul>() != nullptr;
  }

  // A photograph may hold a faint signal on a large offset.
  static bool ReadsImage(const Op& op) {
    constexpr int64_t kMostColours = 4;
    const auto* pair = op.As<PointwiseDepthwise>();
    const auto* convolution = op.As<Convolution>();
    return (pair != nullptr && pair->pointwise.depth <= kMostColours) ||
           (convolution != nullptr && convolution->in_channels <= kMostColours);
  }

  // Few channels leave nothing to average rounding over.
  static bool HasFewChannels(const Op& op) {
    constexpr int64_t kFewChannels = 24;
    if (const auto* pair = op.As<PointwiseDepthwise>())
      return pair->depthwise.out_channels <= kFewChannels;
    if (const auto* pair = op.As<DepthwisePointwise>()) return pair->pointwise.cols <= kFewChannels;
    const auto* convolution = op.As<Convolution>();
    return convolution != nullptr && convolution->out_channels <= kFewChannels;
  }

  // A single pixel is a gate, whose rounding would shift a whole channel the same way.
  static bool IsGate(const Op& op) {
    const auto* convolution = op.As<Convolution>();
    const auto* pool = op.As<Pool>();
    return op.As<SmallLayers>() != nullptr ||
           (pool != nullptr && pool->window.output_pixels() == 1) ||
           (convolution != nullptr && convolution->window.output_pixels() == 1);
  }

  void FindFewChannels(const Op& op) {
    bool few = HasFewChannels(op);
    if (!IsProduct(op) && op.As<PointwiseDepthwise>() == nullptr)
      op.ForEachRead([&](const Operand& operand) { few |= needs_[operand.value].few_channels; });
    needs_[op.destination.value].few_channels |= few;
  }

  void KeepResult(const Op& op) {
    // A cell's state would gather the rounding of every step.
    if (op.state) needs_[op.state->value].wide = true;
    if (op.As<DeltaRule>() != nullptr) needs_[op.destination.value].wide = true;
    Needs& needs = needs_[op.destination.value];
    // A mean is subtracted from what is near it, and a running sum is often a position.
    const bool sums =
        op.As<Reduce>() != nullptr || op.As<Scan>() != nullptr || op.As<Scatter>() != nullptr;
    // One row is nothing beside the weights that make it.
    const bool one_row = op.As<NormedProducts>() != nullptr;
    // A row of such results may be tiny beside the others, until it is divided by its own sum.
    const bool rescaled = needs.divisor && AnyTerm(op.epilogue, Stretches);
    const bool has_room_for_guard = FitsOneKernel(graph_, op, max_bindings_ - 1);
    needs.wide |= sums || one_row || rescaled || ReadsImage(op) || needs.few_channels ||
                  IsGate(op) || !has_room_for_guard || !graph_.policy.AllowsHalves(op.origins);
  }

  void KeepOperands(const Op& op) {
    const auto mark = [&](const Expression& expression, bool Needs::* need) {
      for (const Operand& operand : expression.operands()) needs_[operand.value].*need = true;
    };
    const Needs passed = IsProduct(op) ? Needs() : needs_[op.destination.value];
    const bool divides = passed.divisor || AnyTerm(op.epilogue, Divides);
    if (divides) mark(op.epilogue, &Needs::divisor);
    const bool exact = passed.exact || AnyTerm(op.epilogue, Amplifies);
    if (exact) mark(op.epilogue, &Needs::exact);
    for (const Expression& input : op.inputs) {
      if ((divides && !IsProduct(op)) || AnyTerm(input, Divides)) mark(input, &Needs::divisor);
      if ((exact && !IsProduct(op)) || PicksPositions(op) || ReadsImage(op) ||
          AnyTerm(input, Amplifies))
        mark(input, &Needs::exact);
    }
    // Logits and masks, whose differences count however large they are.
    if (op.As<Normalize>() != nullptr) mark(op.inputs.front(), &Needs::wide);
    if (op.As<Attention>() != nullptr) mark(op.inputs[Attention::kFormula], &Needs::wide);
    // A decay is near 1, and is raised to the power of many steps.
    if (op.As<DeltaRule>() != nullptr) {
      mark(op.inputs[DeltaRule::kDecays], &Needs::wide);
      mark(op.inputs[DeltaRule::kState], &Needs::wide);
    }
    // Bytes that are read as another type must stay as they are.
    const auto keep_bytes = [&](const Operand& operand) {
      needs_[operand.value].wide |= operand.type != graph_.values[operand.value].type;
    };
    op.ForEachRead(keep_bytes);
    keep_bytes(op.destination);
  }

  void Narrow(Operand& operand) {
    Value& value = graph_.values[operand.value];
    const Needs& needs = needs_[operand.value];
    if (operand.type != DataType::kFloat32 || value.constant != nullptr || needs.wide ||
        needs.exact)
      return;
    operand.type = value.type = DataType::kFloat16;
    value.narrowed = true;
  }

  Graph& graph_;
  int max_bindings_;
  std::vector<Needs> needs_;  // By value.
};

}  // namespace

void NarrowToHalf(Graph& graph, int max_bindings) { Narrower(graph, max_bindings).Run(); }

}  // namespace litegpu
