// A tensor's range is not known while planning, so it is estimated from the
// formula that makes it, taking ordinary tensors to stay below kOrdinary.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/passes/passes.h"

namespace litegpu {
namespace {

using enum Opcode;

constexpr double kOrdinary = 1 << 10;
constexpr double kLargestHalf = 65504;
constexpr double kUnbounded = 1e38;

// Whether a small error in an argument can change the result by a whole step.
bool Amplifies(const Term& term, const std::vector<Term>& terms) {
  if (term.opcode == kCast)
    return term.type != Arithmetic::kFloat && terms[term.arguments[0]].type == Arithmetic::kFloat;
  constexpr std::array kSensitive = {kFloor, kCeil, kRoundEven, kRoundAway, kRem,
                                     kSin,   kCos,  kEqual,     kLog};
  return std::ranges::count(kSensitive, term.opcode) > 0;
}

class Narrower {
 public:
  explicit Narrower(Graph& graph)
      : graph_(graph),
        sizes_(graph.values.size()),
        wide_(graph.values.size()),
        exact_(graph.values.size()),
        origins_(graph.values.size()) {}

  void Run(bool keep_fragile_images) {
    for (const ValueId value : graph_.inputs) wide_[value] = true;
    for (const ValueId value : graph_.Results()) wide_[value] = true;
    for (Op& op : graph_.ops) EstimateRange(op);
    for (const ValueId value : graph_.inputs) origins_[value] = Origin::kInput;
    if (keep_fragile_images) {
      for (const Op& op : graph_.ops) KeepFragileImages(op);
    }
    for (auto op = graph_.ops.rbegin(); op != graph_.ops.rend(); ++op) KeepWhatItNeeds(*op);
    for (Op& op : graph_.ops) {
      op.ForEachOperand([&](Operand& operand) {
        Value& value = graph_.values[operand.value];
        if (operand.type != DataType::kFloat32 || value.constant != nullptr ||
            wide_[operand.value] || exact_[operand.value])
          return;
        operand.type = value.type = DataType::kFloat16;
      });
    }
  }

 private:
  enum class Origin : uint8_t { kOther, kFragile, kInput };

  double SizeOf(const Operand& operand) {
    const Value& value = graph_.values[operand.value];
    if (!IsFloat(operand.type)) return std::min(Highest(operand.type).real, kUnbounded);
    std::optional<double>& size = sizes_[operand.value];
    if (!size && value.constant != nullptr) {
      size = 0;
      for (int64_t i = 0; i < value.bytes() * 8 / BitsOf(operand.type); ++i)
        size = std::max(*size, std::abs(LoadElement(operand.type, value.constant->data(), i).real));
    }
    return std::min(size.value_or(kOrdinary), kUnbounded);
  }

  static double SizeOf(const Term& term, const std::vector<Term>& terms,
                       const std::vector<double>& sizes) {
    const auto [first, second, third] = term.arguments;
    const double a = sizes[first];
    const double b = sizes[second];
    const bool by_number = terms[second].opcode == kLiteral;
    switch (term.opcode) {
      case kAdd:
      case kSub:
        return a + b;
      case kMul:
        return a * b;
      case kDiv:
        return by_number && b > 0 ? a / b : std::min(a, std::max(a / b, kOrdinary));
      case kSelect:
        return std::max(b, sizes[third]);
      case kMin:
        return by_number && terms[first].opcode == kMax
                   ? std::min(a, std::max(b, sizes[terms[first].arguments[1]]))
                   : std::max(a, by_number ? 0 : b);
      case kMax:
        return std::max(a, by_number && terms[second].literal.real < 0 ? 0 : b);
      case kExp:
      case kExpm1:
      case kPow:
        return kUnbounded;
      case kSqrt:
        return std::min(std::sqrt(a), kOrdinary);
      case kLog:
      case kAtan2:
        return std::min(a, kOrdinary);
      case kRsqrt:
      case kSin:
      case kCos:
      case kTanh:
      case kLogistic:
      case kErf:
      case kLess:
      case kLessEqual:
      case kEqual:
        return 1;
      default:
        return a;
    }
  }

  double SizeOf(const Expression& expression, double result) {
    std::vector<double> sizes;
    for (const Term& term : expression.terms()) {
      double size = result;
      if (term.opcode == kLoad) size = SizeOf(expression.operands()[term.arguments[0]]);
      if (term.opcode == kLiteral)
        size =
            std::abs(term.type == Arithmetic::kFloat ? term.literal.real
                                                     : static_cast<double>(term.literal.integer));
      if (ArgumentCount(term.opcode) > 0) size = SizeOf(term, expression.terms(), sizes);
      sizes.push_back(size <= kUnbounded ? size : kUnbounded);
    }
    return sizes.back();
  }

  // The size of what the primitive computes. Weights keep a tensor's scale.
  double ResultSize(const Op& op) {
    if (op.inputs.empty() || op.As<Normalize>() != nullptr || op.As<RowSums>() != nullptr) return 1;
    if (op.As<Attention>() != nullptr) return SizeOf(op.inputs[Attention::kValues], 0);
    const double source = SizeOf(op.inputs[0], 0);
    if (op.As<Pad>() != nullptr) return std::max(source, SizeOf(op.inputs[Pad::kFill], 0));
    const bool product = op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr ||
                         op.As<PointwiseDepthwise>() != nullptr ||
                         op.As<DepthwisePointwise>() != nullptr;
    if (!product) return source;
    double largest = kOrdinary;
    for (const Expression& input : op.inputs) largest = std::max(largest, SizeOf(input, 1));
    return largest > kLargestHalf ? largest : kOrdinary;
  }

  void EstimateRange(Op& op) {
    const ValueId value = op.destination.value;
    const double size = SizeOf(op.epilogue, ResultSize(op));
    sizes_[value] =
        std::max(sizes_[value].value_or(0), size > kLargestHalf ? size : std::min(size, kOrdinary));
    const Opcode last = op.epilogue.terms().back().opcode;
    const bool sums =
        op.As<Reduce>() != nullptr || op.As<Scan>() != nullptr || op.As<Scatter>() != nullptr;
    if (size > kLargestHalf || sums || last == kCast || last == kRsqrt ||
        (last == kDiv && op.As<Map>() != nullptr))
      wide_[value] = true;
    // Bytes that are read as another type must stay as they are.
    op.ForEachOperand([&](const Operand& operand) {
      if (operand.type != graph_.values[operand.value].type) wide_[operand.value] = true;
    });
  }

  // An image's first convolution may hold a faint signal on a large offset, and few
  // channels leave nothing to average rounding over. Both cost little memory.
  void KeepFragileImages(const Op& op) {
    constexpr int64_t kFewChannels = 24;
    Origin origin = Origin::kOther;
    op.ForEachRead(
        [&](const Operand& operand) { origin = std::max(origin, origins_[operand.value]); });
    const auto* pair = op.As<PointwiseDepthwise>();
    if (const Convolution* convolution =
            pair != nullptr ? &pair->depthwise : op.As<Convolution>()) {
      origin = origin == Origin::kInput || convolution->out_channels <= kFewChannels
                   ? Origin::kFragile
                   : Origin::kOther;
    } else if (const auto* narrowing = op.As<DepthwisePointwise>()) {
      origin = narrowing->pointwise.cols <= kFewChannels ? Origin::kFragile : Origin::kOther;
    } else if (op.As<MatMul>() != nullptr || op.As<Attention>() != nullptr ||
               op.As<RowSums>() != nullptr) {
      origin = Origin::kOther;
    }
    const ValueId value = op.destination.value;
    origins_[value] = std::max(origins_[value], origin);
    // A single pixel is a gate, whose rounding would shift a whole channel the same way.
    const auto* plain = op.As<Convolution>();
    const bool gate =
        plain != nullptr && op.destination.view.count() == plain->batch * plain->out_channels;
    if (gate || origin != Origin::kOther) wide_[value] = true;
  }

  // Values on their way to an index or a step stay exact, back to the last product.
  void KeepWhatItNeeds(const Op& op) {
    const auto* reduce = op.As<Reduce>();
    const auto* pool = op.As<Pool>();
    const bool picks = op.As<TopK>() != nullptr ||
                       (reduce != nullptr && GivesPosition(reduce->combine)) ||
                       (pool != nullptr && GivesPosition(pool->combine));
    const bool passes_on = exact_[op.destination.value] && op.As<MatMul>() == nullptr &&
                           op.As<Convolution>() == nullptr &&
                           op.As<DepthwisePointwise>() == nullptr;
    const auto keep = [&](const Expression& expression, bool all) {
      const std::vector<Term>& terms = expression.terms();
      if (!all &&
          std::ranges::none_of(terms, [&](const Term& term) { return Amplifies(term, terms); }))
        return;
      for (const Operand& operand : expression.operands()) exact_[operand.value] = true;
    };
    keep(op.epilogue, passes_on);
    for (const Expression& input : op.inputs) keep(input, picks || passes_on);
    // Logits and masks, whose differences count however large they are.
    if (op.As<Normalize>() != nullptr) {
      for (const Operand& operand : op.inputs[0].operands()) wide_[operand.value] = true;
    }
    if (op.As<Attention>() != nullptr) {
      for (const Operand& operand : op.inputs[Attention::kFormula].operands())
        wide_[operand.value] = true;
    }
  }

  Graph& graph_;
  std::vector<std::optional<double>> sizes_;
  std::vector<bool> wide_;
  std::vector<bool> exact_;
  std::vector<Origin> origins_;
};

}  // namespace

void NarrowToHalf(Graph& graph, bool keep_fragile_images) {
  Narrower(graph).Run(keep_fragile_images);
}

}  // namespace litegpu
