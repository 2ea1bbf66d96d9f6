#include "common/quantization/series.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace litegpu {

namespace {

int64_t RoundedShift(int64_t x, int bits) {
  const int64_t size = (std::abs(x) + (int64_t{1} << bits >> 1)) >> bits;
  return x < 0 ? -size : size;
}

}  // namespace

int64_t Series::Constant(double real, int whole_bits) const {
  return RoundedShift(std::llround(real * static_cast<double>(int64_t{1} << (31 - whole_bits))),
                      31 - point_);
}

int64_t Series::Saturated(int64_t x) const {
  return std::clamp(x, -(int64_t{1} << point_), (int64_t{1} << point_) - 1);
}

int64_t Series::Times(int64_t a, int64_t b) const {
  return (a * b + (int64_t{1} << (point_ - 1))) >> point_;
}

// A Taylor series around -1/8 for the part below a quarter, times a factor for each higher bit.
int64_t Series::Exponential(int64_t x) const {
  static const double kCenter = std::exp(-0.125);
  static const std::array kFactors = {std::exp(-0.25), std::exp(-0.5), std::exp(-1), std::exp(-2),
                                      std::exp(-4),    std::exp(-8),   std::exp(-16)};
  const int64_t quarter = int64_t{1} << (point_ - whole_bits_ - 2);
  if (x == 0) return Saturated(INT64_MAX);
  if (x < -quarter << kFactors.size()) return 0;
  const int64_t small = (x & (quarter - 1)) - quarter;
  const int64_t t = (small << whole_bits_) + Constant(0.125);
  const int64_t square = Times(t, t);
  const int64_t higher =
      Times(RoundedShift(Times(square, square), 2) + Times(square, t), Constant(1.0 / 3));
  int64_t result =
      Saturated(Constant(kCenter) + Times(Constant(kCenter), t + RoundedShift(higher + square, 1)));
  for (size_t bit = 0; bit < kFactors.size(); ++bit) {
    if (((small - x) & quarter << bit) != 0) result = Times(result, Constant(kFactors[bit]));
  }
  return result;
}

// By Newton's method.
int64_t Series::DoubledReciprocal(int64_t x) const {
  const int64_t half = (x + (int64_t{1} << point_)) / 2;
  int64_t guess = Constant(48.0 / 17, 2) + Times(half, Constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step)
    guess += Times(guess, Constant(1, 2) - Times(half, guess)) * 4;
  return guess;
}

int64_t Series::Logistic(int64_t x) const {
  if (x == 0) return Constant(0.5);
  const int64_t upper = Saturated(DoubledReciprocal(Exponential(-std::abs(x))) * 2);
  return x > 0 ? upper : Saturated(INT64_MAX) - upper;
}

int64_t Series::Tanh(int64_t x) const {
  if (x == 0) return 0;
  const Series doubled(point_ + 1, whole_bits_ + 1);
  const int64_t size =
      Saturated((DoubledReciprocal(doubled.Exponential(-std::abs(x))) - Constant(1, 2)) * 4);
  return x < 0 ? -size : size;
}

}  // namespace litegpu
