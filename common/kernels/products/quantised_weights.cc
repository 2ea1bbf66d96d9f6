#include "common/kernels/products/quantised_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

namespace litegpu {

std::optional<QuantisedWeights> QuantisedWeights::Of(const Expression& weights) {
  using enum Opcode;
  constexpr std::array kForm = {kLoad, kCast, kLoad, kMul};
  const std::vector<Term>& terms = weights.terms();
  if (!std::ranges::equal(terms, kForm, {}, &Term::opcode) || weights.operands().size() != 2 ||
      weights.type() != Arithmetic::kFloat || terms[3].arguments[0] != 1 ||
      terms[3].arguments[1] != 2)
    return std::nullopt;
  const Operand& steps = weights.operands()[terms[0].arguments[0]];
  if (steps.type != DataType::kInt4 && steps.type != DataType::kInt8) return std::nullopt;
  return QuantisedWeights{.steps = steps, .scales = weights.operands()[terms[2].arguments[0]]};
}

bool QuantisedWeights::ScalesHoldFor(int64_t run, int64_t cols) const {
  const auto parts = scales.view.Split(cols);
  if (!parts) return false;
  const View::Digit rows = parts->first.innermost();
  return rows.stride == 0 && rows.size % run == 0;
}

bool QuantisedWeights::FitsHalf(const Graph& graph) const {
  constexpr double kLeastNormalHalf = 0x1p-14;
  constexpr double kLargestHalf = 65504;
  const ConstantPtr& constant = graph.values[scales.value].constant;
  if (constant == nullptr) return false;
  const auto [low, high] = scales.view.Extent();
  for (int64_t i = low; i < high; ++i) {
    const double scale = std::abs(LoadElement(scales.type, constant->data(), i).real);
    if (scale != 0 &&
        !(scale >= kLeastNormalHalf && -Lowest(steps.type).real * scale <= kLargestHalf))
      return false;
  }
  return true;
}

}  // namespace litegpu
