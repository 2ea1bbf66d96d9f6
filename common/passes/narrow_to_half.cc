// A guard watches the range of each narrowed tensor as a whole. The rules here are for the
// precision of single elements, which no guard sees.
#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/graph/bias.h"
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
    for (const ValueId value : graph_.inputs) Keep(value, "is an input");
    for (const ValueId value : graph_.Results()) Keep(value, "is an output");
    for (const Op& op : graph_.ops) FindFewChannels(op);
    for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) {
      KeepResult(*op);
      KeepOperands(*op);
    }
    for (Op& op : graph_.ops) op.ForEachOperand([&](Operand& operand) { Narrow(operand); });
  }

 private:
  struct Needs {
    // These two pass from an op's result to its operands, back to the last product.
    bool exact = false;
    bool divisor = false;
    // This passes from an op's operands to its result, on to the next product.
    bool few_channels = false;
  };

  // The first reason is the one that is reported. It follows the words "the result".
  void Keep(ValueId value, absl::string_view why) {
    if (graph_.values[value].why_float32.empty()) graph_.values[value].why_float32 = why;
  }

  static bool IsProduct(const Op& op) {
    return op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr ||
           op.As<ConvolutionPair>() != nullptr || op.As<SmallLayers>() != nullptr ||
           op.As<RowProduct>() != nullptr || op.As<GatherMatMul>() != nullptr;
  }

  // A photograph may hold a faint signal on a large offset.
  static bool ReadsImage(const Op& op) {
    constexpr int64_t kMostColours = 4;
    const auto* pair = op.As<ConvolutionPair>();
    const Convolution* first = pair != nullptr ? &pair->first : op.As<Convolution>();
    return first != nullptr && first->in_channels <= kMostColours;
  }

  // Rounding errors average out over the channels that the next convolution sums. A pixel that is
  // shorter than a step of tensor cores leaves little to average over, and float16 has little to
  // give it: it lies in one cache line either way.
  static bool IsNarrow(int64_t channels) {
    constexpr int64_t kCacheLineFloats = 32;
    return channels < kCacheLineFloats;
  }
  static bool HasFewChannels(const Op& op) {
    const auto* pair = op.As<ConvolutionPair>();
    const Convolution* last = pair != nullptr ? &pair->second : op.As<Convolution>();
    return last != nullptr && IsNarrow(last->out_channels);
  }

  // Its few taps average no rounding away, and it has no tensor cores to lose.
  static bool HasDepthwise(const Op& op) {
    if (const auto* pair = op.As<ConvolutionPair>())
      return pair->first.depthwise() || pair->second.depthwise();
    const auto* convolution = op.As<Convolution>();
    return convolution != nullptr && convolution->groups == convolution->in_channels;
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
    if (!IsProduct(op))
      op.ForEachRead([&](const Operand& operand) { few |= needs_[operand.value].few_channels; });
    needs_[op.destination.value].few_channels |= few;
  }

  void KeepResult(const Op& op) {
    // A cell's state would gather the rounding of every step.
    if (op.state) Keep(op.state->value, "is a recurrent state");
    const ValueId result = op.destination.value;
    const Needs& needs = needs_[result];
    if (!graph_.policy.AllowsHalves(op.origins)) Keep(result, "has left float16's range");
    // A mean is subtracted from what is near it, and a running sum is often a position.
    if (op.As<Reduce>() != nullptr || op.As<Scan>() != nullptr || op.As<Scatter>() != nullptr)
      Keep(result, "comes from a reduction, a running sum or a scatter");
    if (op.As<RowProduct>() != nullptr) Keep(result, "is small beside the weights that make it");
    // A row of such results may be tiny beside the others, until it is divided by its own sum.
    if (needs.divisor && AnyTerm(op.epilogue, Stretches))
      Keep(result, "is a power or an exponential on its way to a division");
    if (ReadsImage(op)) Keep(result, "comes from an image's first convolution");
    if (IsGate(op)) Keep(result, "is one pixel");
    if (needs.few_channels) Keep(result, "has too few channels to average rounding over");
    if (needs.exact)
      Keep(result, "leads to an index, a rounding, a logarithm, an angle or an image");
    if (!FitsOneKernel(graph_, op, max_bindings_ - 1))
      Keep(result, "comes from a kernel with no binding left for a guard");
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
    const auto keep = [&](const Expression& expression, absl::string_view why) {
      for (const Operand& operand : expression.operands()) Keep(operand.value, why);
    };
    if (op.As<Normalize>() != nullptr) keep(op.inputs.front(), "is read by a softmax");
    if (op.As<Attention>() != nullptr)
      keep(op.inputs[Attention::kFormula], "is a mask of attention");
    constexpr double kLargestBias = 2;
    if (HasDepthwise(op) && BiasSize(op, graph_) > kLargestBias) {
      for (const Expression& input : op.inputs)
        keep(input, "is read by a depthwise filter whose bias cancels most of its sums");
    }
    const auto keep_bytes = [&](const Operand& operand) {
      if (operand.type != graph_.values[operand.value].type)
        Keep(operand.value, "is read as another type");
    };
    op.ForEachRead(keep_bytes);
    keep_bytes(op.destination);
  }

  void Narrow(Operand& operand) {
    Value& value = graph_.values[operand.value];
    const Needs& needs = needs_[operand.value];
    if (operand.type != DataType::kFloat32 || value.constant != nullptr ||
        !value.why_float32.empty() || needs.exact)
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
