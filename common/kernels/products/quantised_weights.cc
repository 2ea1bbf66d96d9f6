#include "common/kernels/products/quantised_weights.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace litegpu {

std::optional<QuantisedWeights> QuantisedWeights::Of(const Expression& weights) {
  using enum Opcode;
  const std::vector<Term>& terms = weights.terms();
  if (terms.size() != 4 || weights.type() != Arithmetic::kFloat) return std::nullopt;
  const auto& [load, cast, scale, product] = std::tie(terms[0], terms[1], terms[2], terms[3]);
  if (load.opcode != kLoad || cast.opcode != kCast || product.opcode != kMul ||
      product.arguments[0] != 1 || product.arguments[1] != 2)
    return std::nullopt;
  const Operand& steps = weights.operands()[load.arguments[0]];
  if (steps.type != DataType::kInt4 && steps.type != DataType::kInt8) return std::nullopt;
  if (scale.opcode == kLiteral)
    return QuantisedWeights{steps, Expression::Literal(scale.type, scale.literal)};
  if (scale.opcode != kLoad) return std::nullopt;
  return QuantisedWeights{steps, Expression::Load(weights.operands()[scale.arguments[0]])};
}

bool QuantisedWeights::ScalesHoldFor(int64_t run, int64_t cols) const {
  if (scales.Is(Opcode::kLiteral)) return true;
  const auto parts = scales.operands().front().view.Split(cols);
  if (!parts) return false;
  const View::Dimension rows = parts->first.innermost();
  return rows.stride == 0 && rows.size % run == 0;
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
  const auto fits = [&](const Number& scale) {
    const double size = std::abs(scale.real);
    return size == 0 ||
           (size >= kLeastNormalHalf && -Lowest(steps.type).real * size <= kLargestHalf);
  };
  if (scales.Is(Opcode::kLiteral)) return fits(scales.terms().front().literal);
  const Operand& stored = scales.operands().front();
  const ConstantPtr& constant = graph.values[stored.value].constant;
  if (constant == nullptr) return false;
  return constant->Answer(
      absl::StrCat("scales ", Name(steps.type), " within float16: ", stored.view.ToString()), [&] {
        const auto [low, high] = stored.view.Extent();
        for (int64_t i = low; i < high; ++i) {
          if (!fits(LoadElement(stored.type, constant->data(), i))) return false;
        }
        return true;
      });
}

}  // namespace litegpu
