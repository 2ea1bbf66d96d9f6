#include "conformance/tolerance.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/graph/work.h"

namespace litegpu::conformance {
namespace {

using enum Opcode;

constexpr double kHalfRounding = 1 << 13;
// One truncation to float16 shrinks values by three times this, on average.
constexpr double kMostBias = 1.0 / (1 << 13);

double Roundings(const Term& term) {
  if (term.type != Arithmetic::kFloat) return 0;
  switch (term.opcode) {
    case kAdd:
    case kSub:
    case kMul:
      return 1;
    case kDiv:
    case kSqrt:
    case kRsqrt:
      return 3;
    // Vulkan allows exp an error that grows with its argument.
    case kExp:
    case kPow:
      return 256;
    case kExpm1:
    case kLog:
    case kSin:
    case kCos:
    case kTanh:
    case kLogistic:
    case kErf:
    case kAtan2:
      return 16;
    default:
      return 0;
  }
}

// How many floats the op adds or multiplies for each result.
int64_t SumLength(const Op& op) {
  if (op.inputs.empty() || op.inputs[0].type() != Arithmetic::kFloat) return 0;
  const auto adds = [](Combine combine) {
    return combine == Combine::kSum || combine == Combine::kProduct;
  };
  if (const auto* reduce = op.As<Reduce>()) return adds(reduce->combine) ? reduce->length : 0;
  if (const auto* pool = op.As<Pool>()) return adds(pool->combine) ? pool->window.taps() : 0;
  if (const auto* scatter = op.As<Scatter>()) return adds(scatter->combine) ? scatter->count : 0;
  if (const auto* scan = op.As<Scan>()) return scan->length;
  if (const auto* gathered = op.As<GatherMatMul>()) return gathered->product.depth;
  if (const auto* rule = op.As<DeltaRule>()) return rule->depth * rule->steps;
  if (const auto* resample = op.As<Resample>())
    return resample->taps[1] * resample->taps[2] > 1
               ? resample->taps[0] * resample->taps[1] * resample->taps[2]
               : 0;
  return op.As<MatMul>() != nullptr || op.As<Convolution>() != nullptr
             ? static_cast<int64_t>(Flops(op)) / op.destination.view.count()
             : 0;
}

// The size of a typical result, which stands in for one that cancels to nothing.
double TypicalSize(DataType type, std::span<const std::byte> elements, int64_t count) {
  std::vector<double> sizes = {0};
  for (int64_t i = 0; i < count; ++i) {
    if (const double size = std::abs(LoadElement(type, elements.data(), i).real);
        std::isfinite(size))
      sizes.push_back(size);
  }
  std::ranges::sort(sizes);
  return sizes[sizes.size() * 3 / 4];
}

// The share by which the results are too large on the whole: the slope of the errors' best line.
double Bias(DataType type, std::span<const std::byte> actual, std::span<const std::byte> expected,
            int64_t count) {
  double drift = 0;
  double energy = std::numeric_limits<double>::min();
  for (int64_t i = 0; i < count; ++i) {
    const double want = LoadElement(type, expected.data(), i).real;
    if (!std::isfinite(want)) continue;
    drift += (LoadElement(type, actual.data(), i).real - want) * want;
    energy += want * want;
  }
  return drift / energy;
}

}  // namespace

Tolerance Tolerance::Of(const Graph& graph, bool half_storage, bool winograd) {
  Tolerance tolerance;
  for (const Op& op : graph.ops) {
    const auto length = static_cast<double>(SumLength(op));
    tolerance.sums |= length > 0;
    tolerance.roundings += 4 * std::sqrt(length) * (winograd ? 8 : 1);
    if (const auto* normalize = op.As<Normalize>())
      tolerance.roundings += 32 + 4 * std::sqrt(normalize->cols);
    // An exponential and a product for each pick.
    if (const auto* suppress = op.As<Suppress>(); suppress != nullptr && suppress->soft)
      tolerance.roundings += 16 * std::sqrt(suppress->k);
    if (half_storage && op.As<Map>() == nullptr) tolerance.roundings += 2 * kHalfRounding;
    for (const Term& term : op.epilogue.terms()) {
      tolerance.roundings += Roundings(term);
      if (term.opcode == kRoundToHalf && tolerance.roundings > 0)
        tolerance.roundings += kHalfRounding;
      if (term.opcode == kRoundAway && tolerance.roundings > 0) tolerance.steps = 1;
    }
  }
  return tolerance;
}

std::optional<std::string> Tolerance::Compare(DataType type, std::span<const std::byte> actual,
                                              std::span<const std::byte> expected) const {
  if (type == DataType::kComplex64) type = DataType::kFloat32;
  const int64_t count = std::ssize(expected) * 8 / BitsOf(type);
  const double typical = TypicalSize(type, expected, count);
  const double floor = sums ? std::max(typical, 1.0) : std::min(typical, 1.0);
  for (int64_t i = 0; i < count; ++i) {
    const Number got = LoadElement(type, actual.data(), i);
    const Number want = LoadElement(type, expected.data(), i);
    if (!IsFloat(type)) {
      if (got.integer != want.integer &&
          (BitsOf(type) > 16 || std::abs(got.integer - want.integer) > steps))
        return absl::StrCat("element ", i, " is ", got.integer, ", not ", want.integer);
      continue;
    }
    // Devices may flush subnormal numbers.
    const double limit =
        roundings * std::numeric_limits<float>::epsilon() * (std::abs(want.real) + floor) +
        std::numeric_limits<float>::min();
    const bool right = std::isfinite(want.real) ? std::abs(got.real - want.real) <= limit
                                                : got.real == want.real || (std::isnan(got.real) &&
                                                                            std::isnan(want.real));
    if (!right)
      return absl::StrFormat("element %d is %.9g, not %.9g within %.2g", i, got.real, want.real,
                             limit);
  }
  if (const double bias = unbiased ? Bias(type, actual, expected, count) : 0;
      std::abs(bias) > kMostBias)
    return absl::StrFormat("the elements have a bias of %.2g of their size, above %.2g", bias,
                           kMostBias);
  return std::nullopt;
}

}  // namespace litegpu::conformance
