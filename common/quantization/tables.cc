#include "common/quantization/tables.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <utility>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"

namespace litegpu {

namespace {

template <typename Real>
Real RealOf(const Grid& grid, int64_t stored) {
  return static_cast<Real>(grid.scale) * static_cast<Real>(stored - grid.zero_point);
}

// NaN gives the lowest.
int64_t ToShort(double whole) {
  return whole >= INT16_MIN ? static_cast<int64_t>(std::min<double>(whole, INT16_MAX)) : INT16_MIN;
}

// The logistic function in steps of 2^-16, at 24 points for each unit. Each corner moves by half
// of the error in the middle of its piece.
std::array<int64_t, 256> LogisticCorners() {
  const auto logistic = [](double point) { return 65536 / (1 + std::exp(-point / 24)); };
  std::array<int64_t, 256> corners;
  for (int i = 0; i < 255; ++i) {
    const double sag = logistic(i + 0.5) - (logistic(i) + logistic(i + 1)) / 2;
    corners[i] = std::llround(logistic(i) + sag / 2);
  }
  corners.back() = UINT16_MAX;
  return corners;
}

}  // namespace

Tensor Tabulate(GraphBuilder& builder, DataType from, DataType to, Entries entries) {
  const int64_t first = Lowest(from).integer;
  const int64_t count = Highest(from).integer - first + 1;
  const int64_t lowest = Lowest(to).integer;
  const int64_t highest = Highest(to).integer;
  std::vector<std::byte> bytes(ByteCount(to, count));
  for (int64_t i = 0; i < count; ++i)
    StoreElement(to, bytes.data(), i, {.integer = std::clamp(entries(first + i), lowest, highest)});
  return builder.FromConstant(to, {count}, std::make_shared<Constant>(std::move(bytes)));
}

Tensor LookUp(const Tensor& table, const Tensor& stored) {
  return GatherAxis(table, 0,
                    stored.builder->Widen([&] { return stored - Lowest(stored.type).real; }));
}

template <typename Real>
Polyline::Polyline(absl::FunctionRef<Real(Real)> function, const Grid& from, const Grid& to) {
  constexpr int kPieces = 512;
  const Real first = RealOf<Real>(from, INT16_MIN);
  const Real last = RealOf<Real>(from, INT16_MAX);
  const Real width = (last - first) / kPieces;
  const Real steps_per_unit = 65536 / (RealOf<Real>(to, INT16_MAX) - RealOf<Real>(to, INT16_MIN));
  const auto steps = [&](Real x) { return function(x) * steps_per_unit; };
  for (int piece = 0; piece < kPieces; ++piece) {
    const Real start = first + static_cast<Real>(piece) * width;
    const Real corner = std::round(steps(start));
    const Real next = steps(first + static_cast<Real>(piece + 1) * width);
    // The corner moves by half of the error in the middle of its piece.
    const Real error = std::round((next + corner) / 2) - std::round(steps(start + width / 2));
    corners_.push_back(ToShort(std::isfinite(error) ? corner - std::round(error / 2) : corner));
  }
  corners_.push_back(ToShort(std::round(steps(last))));
}
template Polyline::Polyline(absl::FunctionRef<double(double)>, const Grid&, const Grid&);

Tensor ApplyByTable(RealFunction function, const Tensor& stored, const Grid& from, const Grid& to,
                    DataType type) {
  if (stored.type == DataType::kInt16 && type == DataType::kInt16 && to.zero_point == 0)
    return LookUp(stored, type, Polyline(function, from, to));
  const float steps_per_unit = 1 / static_cast<float>(to.scale);
  return LookUp(stored, type, [&](int64_t value) {
    return ToShort(std::round(function(RealOf<float>(from, value)) * steps_per_unit) +
                   static_cast<float>(to.zero_point));
  });
}

int64_t Polyline::operator()(int64_t stored) const {
  const int64_t piece = (stored - INT16_MIN) >> 7;
  const int64_t rise = corners_[piece + 1] - corners_[piece];
  return corners_[piece] + ((rise * (stored & 127) + 64) >> 7);
}

// tanh(x) is 2 logistic(2x) - 1, so one set of corners serves both.
Tensor ShortSigmoid(Sigmoid kind, const Tensor& stored, float scale) {
  const bool tanh = kind == Sigmoid::kTanh;
  // The argument is brought to steps of 1 / (3 * 2^12).
  const std::optional<int> power = PowerOfTwo(scale);
  const bool exact = power == -12 || (tanh && power == -11);
  double factor = (exact ? std::ldexp(1, *power) : scale) * 3 * 4096;
  int shift = 0;
  for (; factor <= INT16_MAX / 2.0 && shift <= 30; ++shift) factor *= 2;
  const auto multiplier = static_cast<int64_t>(std::min<double>(factor, INT32_MAX));

  const std::array<int64_t, 256> corners = LogisticCorners();
  const int piece_bits = tanh ? 8 : 9;
  return LookUp(stored, DataType::kInt16, [&](int64_t value) {
    const int64_t x = (value * multiplier + (int64_t{1} << shift >> 1)) >> shift;
    const int64_t piece = std::abs(x) >> piece_bits;
    const int64_t along = std::abs(x) - (piece << piece_bits);
    int64_t upper = tanh ? UINT16_MAX << 8 : INT16_MAX << 10;
    if (piece < 255)
      upper = (corners[piece] << piece_bits) + along * (corners[piece + 1] - corners[piece]);
    // A half rounds towards the nearer end of the range.
    const int64_t share = x >= 0 ? upper : (int64_t{1} << (16 + piece_bits)) - upper - 1;
    return tanh ? (share - (1 << 23) + (1 << 7)) >> 8 : (share + (1 << 9)) >> 10;
  });
}

std::optional<int> PowerOfTwo(float scale) {
  const float power = std::log2(scale);
  if (!(std::abs(power - std::round(power)) < 1e-3F)) return std::nullopt;
  return static_cast<int>(std::round(power));
}

}  // namespace litegpu
