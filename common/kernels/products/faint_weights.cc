#include "common/kernels/products/faint_weights.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/codegen/half_range.h"
#include "common/codegen/matrix_walk.h"
#include "common/kernels/products/product.h"

namespace litegpu {
namespace {

double WeightAt(const Constant& weights, int64_t address) {
  return LoadElement(DataType::kFloat32, weights.data(), address).real;
}

// The lift that puts each column's largest weight just below 2^15.
constexpr int kFullLift = 15;

struct Scaling {
  // The power of two for each column.
  std::vector<int> exponents;
  // The rows that count as zero.
  std::vector<bool> dead;
};

// Brings each column's largest weight near 1, and then lifts all until the faintest row fits, by at
// most `most_lift`. A row that is faint after the full lift adds next to nothing: with the largest
// float16 as its input, as much as the column's largest weight does with an input of 2^-8.
std::optional<Scaling> ScalingOf(const Constant& weights, const View& view, int64_t cols,
                                 int most_lift) {
  // What undoes a larger exponent would not be a normal float.
  constexpr int kMostExponent = 110;
  std::vector<double> col_sizes(cols);
  bool finite = true;
  WalkMatrix(view, cols, [&](int64_t, int64_t col, int64_t address) {
    const double size = std::abs(WeightAt(weights, address));
    finite &= std::isfinite(size);
    col_sizes[col] = std::max(col_sizes[col], size);
  });
  if (!finite) return std::nullopt;
  std::vector<int> exponents;
  exponents.reserve(cols);
  for (const double size : col_sizes) exponents.push_back(size > 0 ? -1 - std::ilogb(size) : 0);
  if (std::ranges::any_of(exponents, [](int one) { return std::abs(one) > kMostExponent; }))
    return std::nullopt;

  std::vector<double> row_sizes(view.count() / cols);
  WalkMatrix(view, cols, [&](int64_t row, int64_t col, int64_t address) {
    const double size = std::ldexp(std::abs(WeightAt(weights, address)), exponents[col]);
    row_sizes[row] = std::max(row_sizes[row], size);
  });
  int lift = 0;
  for (const double size : row_sizes) {
    if (size > 0) lift = std::max(lift, std::ilogb(kFaintestHalfLine) - std::ilogb(size));
  }
  lift = std::min(lift, kFullLift);
  if (lift > most_lift) return std::nullopt;
  for (int& exponent : exponents) exponent += lift;
  std::vector<bool> dead;
  dead.reserve(row_sizes.size());
  for (const double size : row_sizes) dead.push_back(std::ldexp(size, lift) < kFaintestHalfLine);
  return Scaling{std::move(exponents), std::move(dead)};
}

}  // namespace

std::optional<Op> WithWeightsScaledForHalf(const Op& op, Graph& graph, const DeviceInfo& device) {
  // Only a guarded float16 source is known to be finite, and too small to overflow the larger sums.
  if (!IsProduct(op) || !IsLoadOf(SourceOf(op), DataType::kFloat16) ||
      !graph.values[SourceOf(op).operands().front().value].narrowed ||
      !IsLoadOf(WeightsOf(op), DataType::kFloat32) || !IsConstant(WeightsOf(op), graph))
    return std::nullopt;
  const Product product = Product::Of(op);
  const Operand& given = WeightsOf(op).operands().front();
  const ConstantPtr weights = graph.values[given.value].constant;
  const int64_t cols = product.cols;
  if (product.batch != 1 || FitsHalf(*weights, given, cols)) return std::nullopt;

  // Sums in float16 have little room to spare, and those of tensor cores have all.
  const bool half_sums = device.features.half_arithmetic && device.features.matrix_shapes.empty();
  const std::optional<Scaling> scaling =
      ScalingOf(*weights, given.view, cols, /*most_lift=*/half_sums ? 4 : kFullLift);
  weights->ReleasePages();
  if (!scaling) return std::nullopt;

  const int64_t depth = product.all_depth();
  const auto scaled = std::make_shared<Constant>(
      weights, absl::StrCat("scaled for float16 ", given.view.ToString(), " by ", cols),
      [weights, view = given.view, how = *scaling, cols, depth] {
        std::vector<std::byte> bytes(ByteCount(DataType::kFloat32, cols * depth));
        WalkMatrix(view, cols, [&](int64_t row, int64_t col, int64_t address) {
          if (how.dead[row]) return;
          StoreElement(DataType::kFloat32, bytes.data(), col * depth + row,
                       {.real = std::ldexp(WeightAt(*weights, address), how.exponents[col])});
        });
        return bytes;
      });
  std::vector<std::byte> factors(ByteCount(DataType::kFloat32, cols));
  for (int64_t col = 0; col < cols; ++col)
    StoreElement(DataType::kFloat32, factors.data(), col,
                 {.real = std::ldexp(1, -scaling->exponents[col])});

  const auto add = [&](int64_t count, ConstantPtr constant, const View& view) {
    const ValueId value = graph.AddValue({DataType::kFloat32, count, std::move(constant)});
    return Expression::Load({value, DataType::kFloat32, view});
  };
  Op result = op;
  result.inputs[MatMul::kWeights] = add(cols * depth, scaled, View(0, {{depth, 1}, {cols, depth}}));
  result.epilogue = op.epilogue.OnResult(
      Expression::Apply(Opcode::kMul, Arithmetic::kFloat,
                        {Expression::Result(Arithmetic::kFloat),
                         add(cols, std::make_shared<Constant>(std::move(factors)),
                             View(0, {{product.rows, 0}, {cols, 1}}))}));
  return result;
}

}  // namespace litegpu
