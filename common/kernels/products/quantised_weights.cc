#include "common/kernels/products/quantised_weights.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

// The term at `index` as floats, if it is a literal, a load or a cast of either.
std::optional<Expression> FloatsAt(const Expression& formula, int index) {
  const Term& term = formula.terms()[index];
  if (term.opcode == Opcode::kCast) return FloatsAt(formula, term.arguments[0]);
  const bool real = term.type == Arithmetic::kFloat;
  if (term.opcode == Opcode::kLiteral) {
    return Expression::Literal(Arithmetic::kFloat,
                               real ? term.literal : NumberOfInteger(term.literal.integer));
  }
  if (term.opcode != Opcode::kLoad) return std::nullopt;
  const Expression load = Expression::Load(formula.operands()[term.arguments[0]]);
  return real ? load : Expression::Apply(Opcode::kCast, Arithmetic::kFloat, {load});
}

bool HoldsFor(const Expression& table, int64_t run, int64_t cols) {
  if (table.operands().empty()) return true;
  const auto parts = table.operands().front().view.Split(cols);
  if (!parts) return false;
  const View::Dimension rows = parts->first.innermost();
  return rows.stride == 0 && rows.size % run == 0;
}

}  // namespace

// The subtraction may come before the cast to float, or behind it.
std::optional<QuantisedWeights> QuantisedWeights::Of(const Expression& weights) {
  using enum Opcode;
  const std::vector<Term>& terms = weights.terms();
  const auto truncates = [](const Term& term) {
    return term.opcode == kCast && term.type != Arithmetic::kFloat;
  };
  const auto behind_cast = [&](int index) -> const Term& {
    return terms[terms[index].opcode == kCast ? terms[index].arguments[0] : index];
  };
  if (weights.type() != Arithmetic::kFloat || terms.back().opcode != kMul ||
      std::ranges::any_of(terms, truncates))
    return std::nullopt;
  const std::optional<Expression> scales = FloatsAt(weights, terms.back().arguments[1]);
  const Term& centred = behind_cast(terms.back().arguments[0]);
  const bool shifted = centred.opcode == kSub;
  const Term& load = shifted ? behind_cast(centred.arguments[0]) : centred;
  if (!scales || scales->terms().size() != 1 || load.opcode != kLoad) return std::nullopt;
  QuantisedWeights found = {weights.operands()[load.arguments[0]], *scales};
  if (shifted) found.zero_points = FloatsAt(weights, centred.arguments[1]);
  const bool narrow = BitsOf(found.steps.type) < 8 || found.steps.type == DataType::kInt8;
  return narrow && shifted == found.zero_points.has_value() ? std::optional(found) : std::nullopt;
}

bool QuantisedWeights::ScalesHoldFor(int64_t run, int64_t cols) const {
  return HoldsFor(scales, run, cols) && (!zero_points || HoldsFor(*zero_points, run, cols));
}

void QuantisedWeights::DefineUnpacking(KernelWriter& kernel, const Reading& reading) const {
  kernel.Define("BITS", BitsOf(steps.type));
  kernel.Flag("UNSIGNED_WEIGHTS", steps.type == DataType::kUint4);
  kernel.Flag("ZERO_POINTS", zero_points.has_value());
  kernel.Input("scales", scales, reading);
  if (zero_points) kernel.Input("zero_points", *zero_points, reading);
}

absl::Status QuantisedWeights::DefineBricks(KernelWriter& kernel, absl::string_view name,
                                            Reading reading) const {
  reading.bricks = true;
  return kernel.RawInput(name, KernelWriter::Raw::kBytes, Expression::Load(steps), steps.type,
                         reading)
             ? absl::OkStatus()
             : Unsupported("the weights cannot be repacked");
}

bool QuantisedWeights::FitsHalf(const Graph& graph) const {
  constexpr double kLeastNormalHalf = 0x1p-14;
  constexpr double kLargestHalf = 65504;
  if (zero_points && !zero_points->Is(Opcode::kLiteral)) return false;
  const double point = zero_points ? zero_points->terms().front().literal.real : 0;
  const double reach = std::max(point - Lowest(steps.type).real, Highest(steps.type).real - point);
  const auto fits = [&](const Number& scale) {
    const double size = std::abs(scale.real);
    return size == 0 || (size >= kLeastNormalHalf && reach * size <= kLargestHalf);
  };
  if (scales.Is(Opcode::kLiteral)) return fits(scales.terms().front().literal);
  const Operand& stored = scales.operands().front();
  const ConstantPtr& constant = graph.values[stored.value].constant;
  if (constant == nullptr) return false;
  return constant->Answer(
      absl::StrCat("scales of ", reach, " steps within float16: ", stored.view.ToString()), [&] {
        const auto [low, high] = stored.view.Extent();
        for (int64_t i = low; i < high; ++i) {
          if (!fits(LoadElement(stored.type, constant->data(), i))) return false;
        }
        return true;
      });
}

}  // namespace litegpu
