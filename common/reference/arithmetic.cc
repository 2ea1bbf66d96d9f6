#include "common/reference/arithmetic.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

namespace litegpu::reference {

namespace {

using enum Opcode;

double RoundTo(DataType type, double value) {
  std::array<std::byte, 2> element;
  StoreElement(type, element.data(), 0, {.real = value});
  return LoadElement(type, element.data(), 0).real;
}

double CalculateReal(Opcode opcode, double a, double b) {
  switch (opcode) {
    case kAbs:
      return std::abs(a);
    case kNeg:
      return -a;
    case kFinite:
      return std::clamp<double>(a, -FLT_MAX, FLT_MAX);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRoundEven:
      return std::nearbyint(a);
    case kRoundAway:
      return std::round(a);
    case kRoundToHalf:
      return RoundTo(DataType::kFloat16, a);
    case kRoundToBfloat:
      return RoundTo(DataType::kBfloat16, a);
    case kSqrt:
      return std::sqrt(a);
    case kRsqrt:
      return 1 / std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kExpm1:
      return std::expm1(a);
    case kLog:
      return std::log(a);
    case kSin:
      return std::sin(a);
    case kCos:
      return std::cos(a);
    case kTanh:
      return std::tanh(a);
    case kLogistic:
      return 1 / (1 + std::exp(-a));
    case kErf:
      return std::erf(a);
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kRem:
      return std::fmod(a, b);
    case kMin:
      return b < a ? b : a;
    case kMax:
      return a < b ? b : a;
    case kPow:
      return std::pow(a, b);
    case kAtan2:
      return std::atan2(a, b);
    default:
      return a;
  }
}

uint64_t Power(uint64_t base, int64_t exponent) {
  uint64_t power = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) power *= base;
  }
  return power;
}

// Unsigned, where overflow wraps.
uint64_t CalculateInteger(Opcode opcode, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (opcode) {
    case kAbs:
      return a < 0 ? -x : x;
    case kNeg:
      return -x;
    case kAdd:
      return x + y;
    case kSub:
      return x - y;
    case kMul:
      return x * y;
    case kDiv:
      return b == 0 || b == -1 ? x * y : a / b;
    case kRem:
      return b == 0 || b == -1 ? 0 : a % b;
    case kMin:
      return b < a ? y : x;
    case kMax:
      return a < b ? y : x;
    case kPow:
      return Power(x, b);
    case kAnd:
      return x & y;
    case kOr:
      return x | y;
    case kXor:
      return x ^ y;
    case kShiftLeft:
      return x << (y & 63);
    case kShiftRight:
      return a >> (y & 63);
    default:
      return x;
  }
}

template <typename T>
bool Compare(Opcode opcode, T a, T b) {
  if (opcode == kLess) return a < b;
  return opcode == kLessEqual ? a <= b : a == b;
}

Number Truncate(double value, DataType type) {
  if (!(value < Highest(type).real)) return Highest(type);
  return value > Lowest(type).real ? NumberOfInteger(static_cast<int64_t>(value)) : Lowest(type);
}

int64_t Rescale(Opcode opcode, int64_t a, int64_t b, int64_t shift) {
  const auto round_away = [](int64_t value, int64_t bits) {
    const int64_t magnitude = (std::abs(value) + (int64_t{1} << bits >> 1)) >> bits;
    return value < 0 ? -magnitude : magnitude;
  };
  shift &= 31;
  return opcode != kRescaleOnce ? round_away((a * b + (1 << 30)) >> 31, shift)
                                : round_away(a * b, 31 + shift);
}

}  // namespace

Number Calculate(Opcode opcode, Arithmetic from, Arithmetic to, const Number& a, const Number& b,
                 const Number& c) {
  const bool from_float = from == Arithmetic::kFloat;
  if (opcode == kSelect) return a.integer != 0 ? b : c;
  if (opcode == kRescale || opcode == kRescaleOnce || opcode == kRescaleSmall)
    return NumberOfInteger(Rescale(opcode, a.integer, b.integer, c.integer));
  if (IsComparison(opcode)) {
    return NumberOfInteger(
        (from_float ? Compare(opcode, a.real, b.real) : Compare(opcode, a.integer, b.integer)) ? 1
                                                                                               : 0);
  }
  if (to == Arithmetic::kFloat) {
    return {.real =
                from_float ? CalculateReal(opcode, a.real, b.real) : static_cast<float>(a.integer)};
  }
  if (from_float) return Truncate(a.real, StorageOf(to));
  const uint64_t bits = CalculateInteger(opcode, a.integer, b.integer);
  return NumberOfInteger(to == Arithmetic::kInt ? static_cast<int32_t>(bits)
                                                : static_cast<int64_t>(bits));
}

}  // namespace litegpu::reference
