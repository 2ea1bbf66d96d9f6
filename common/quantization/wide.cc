#include "common/quantization/wide.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace litegpu {

namespace {

using enum Opcode;

Bounded HighPart(const Bounded& x) {
  return {x.values.builder->Widen([&] { return Apply(kShiftRight, x.values, 8); }),
          (x.largest + 255) >> 8};
}

Bounded LowByte(const Bounded& x) {
  return {x.values.builder->Widen([&] { return And(x.values, 255); }), 255};
}

}  // namespace

Tensor ExactSums(Bilinear product, const Bounded& a, const Bounded& b, int64_t depth) {
  if (a.largest * b.largest <= INT32_MAX / std::max<int64_t>(depth, 1))
    return Narrow(product(a.values, b.values), DataType::kInt64);
  if (a.largest > 256) {
    return ExactSums(product, HighPart(a), b, depth) * 256 +
           ExactSums(product, LowByte(a), b, depth);
  }
  if (b.largest > 256) {
    return ExactSums(product, a, HighPart(b), depth) * 256 +
           ExactSums(product, a, LowByte(b), depth);
  }
  a.values.builder->Check(Unsupported("its sums have ", depth, " terms; up to ",
                                      INT32_MAX / (a.largest * b.largest), " are supported"));
  return a.values.builder->Placeholder(DataType::kInt64);
}

Tensor RescaleShort(const Tensor& x, const std::vector<Multiplier>& multipliers) {
  Dims mantissas;
  Dims shifts;
  for (const Multiplier& multiplier : multipliers) {
    mantissas.push_back(multiplier.ShortMantissa() << std::clamp(multiplier.exponent - 14, 0, 16));
    shifts.push_back(std::max(14 - multiplier.exponent, 0));
  }
  const Tensor halves = Apply(kShiftRight, x * ByChannel(*x.builder, mantissas, DataType::kInt64),
                              ByChannel(*x.builder, shifts, DataType::kInt64));
  return Apply(kShiftRight, halves + 1, 1);
}

// A factor is two integers, `high` in steps of 2^-kFraction and `low` in steps that are 2^finer
// times smaller. Sums are first cut to a size at which the result saturates anyway.
Tensor RescaleFinely(const Tensor& x, const std::vector<double>& factors) {
  constexpr int kFraction = 43;
  constexpr double kSaturated = 1 << 17;
  constexpr double kLargestSum = 0x1p50;
  Dims limits;
  int64_t largest = 0;
  for (const double factor : factors) {
    limits.push_back(std::llround(std::min(std::ceil(kSaturated / factor), kLargestSum)));
    largest = std::max(largest, limits.back());
  }
  const int finer = 62 - static_cast<int>(std::bit_width(static_cast<uint64_t>(largest)));
  Dims high;
  Dims low;
  for (const double factor : factors) {
    // One bit more, so that a product that a double rounds to a half is not just below it.
    const double steps =
        std::ldexp(std::nextafter(std::min(factor, kSaturated), 2 * kSaturated), kFraction);
    high.push_back(static_cast<int64_t>(steps));
    low.push_back(static_cast<int64_t>(std::ceil(std::ldexp(steps - std::floor(steps), finer))));
  }
  const auto by_channel = [&](const Dims& values) {
    return ByChannel(*x.builder, values, DataType::kInt64);
  };
  const Tensor size = Min(Apply(kAbs, x), by_channel(limits));
  const Tensor scaled = size * by_channel(high) + Apply(kShiftRight, size * by_channel(low), finer);
  const Tensor rounded =
      Narrow(Apply(kShiftRight, scaled + Fixed(0.5, kFraction), kFraction), DataType::kInt32);
  return Select(Less(x, 0), -rounded, rounded);
}

}  // namespace litegpu
