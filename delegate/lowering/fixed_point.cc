#include "delegate/lowering/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/quantization.h"

namespace litegpu {

namespace {

bool IsByteWithOneScale(const TensorInfo& info) {
  return (info.type == DataType::kInt8 || info.type == DataType::kUint8) && info.quantization &&
         info.quantization->scales.size() == 1;
}

// A scalar if all values are the same.
Tensor Compact(GraphBuilder& builder, const Dims& values, DataType type = DataType::kInt32) {
  if (std::ranges::count(values, values[0]) == std::ssize(values))
    return builder.Scalar(DataType::kInt32, NumberOfInteger(values[0]));
  return builder.Integers(values, type);
}

}  // namespace

Multiplier Multiplier::Of(double real) {
  constexpr int64_t kOne = int64_t{1} << 31;
  Multiplier multiplier;
  if (!std::isfinite(real)) return multiplier;
  multiplier.mantissa = std::llround(std::frexp(real, &multiplier.exponent) * kOne);
  if (multiplier.mantissa == kOne) multiplier = {kOne / 2, multiplier.exponent + 1};
  return multiplier.exponent < -31 ? Multiplier() : multiplier;
}

Tensor Rescale(const Tensor& x, const std::vector<Multiplier>& multipliers, Rounding rounding) {
  const int least_right = rounding == Rounding::kOnce ? 1 : 0;
  Dims left;
  Dims mantissas;
  Dims right;
  for (const auto& [mantissa, exponent] : multipliers) {
    const int shift = std::max(-exponent, least_right);
    // A negative factor moves its sign to `x`.
    left.push_back((mantissa < 0 ? -1 : 1) * (int64_t{1} << std::min(exponent + shift, 30)));
    mantissas.push_back(std::abs(mantissa));
    right.push_back(shift);
  }
  GraphBuilder& builder = *x.builder;
  const Tensor scaled =
      std::ranges::count(left, 1) == std::ssize(left) ? x : x * Compact(builder, left);
  return Apply(rounding == Rounding::kOnce ? Opcode::kRescaleOnce : Opcode::kRescale, scaled,
               Compact(builder, mantissas), Compact(builder, right, DataType::kInt8));
}

Tensor FractionProduct(const Tensor& a, const Tensor& b) {
  return Apply(Opcode::kRescale, a, b, 0);
}

Tensor RoundingShift(const Tensor& x, int bits) {
  if (bits == 0) return x;
  const double half = std::ldexp(1, bits - 1);
  const Tensor up = LessEqual(half + Less(x, 0), And(x, 2 * half - 1));
  return Apply(Opcode::kShiftRight, x, bits) + up;
}

bool FixedPointNode::Applies(const NodeContext& node, int inputs) {
  for (int i = 0; i < inputs; ++i) {
    if (!IsByteWithOneScale(node.Info(i))) return false;
  }
  return IsByteWithOneScale(node.OutputInfo()) || node.OutputInfo().type == DataType::kBool;
}

Quantization FixedPointNode::Parameters(int tensor) const {
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(node_.lowering().subgraph(), tensor);
  return node_.builder().Check(quantization.status()) ? *quantization : Quantization{{1}, {0}};
}

Tensor FixedPointNode::Centered(int input) const {
  return Center(node_.lowering(), node_.node().inputs[input], node_.Raw(input));
}
float FixedPointNode::Scale(int input) const {
  return Parameters(node_.node().inputs[input]).scales[0];
}
double FixedPointNode::ZeroPoint(int input) const {
  return static_cast<double>(Parameters(node_.node().inputs[input]).zero_points[0]);
}

float FixedPointNode::OutputScale() const { return Parameters(node_.node().outputs[0]).scales[0]; }
double FixedPointNode::OutputZeroPoint() const {
  return static_cast<double>(Parameters(node_.node().outputs[0]).zero_points[0]);
}

Tensor FixedPointNode::Saturate(const Tensor& stored, float low, float high) const {
  const DataType type = node_.OutputType();
  const auto bound = [&](float real) {
    return std::clamp(OutputZeroPoint() + std::round(real / OutputScale()), Lowest(type).real,
                      Highest(type).real);
  };
  return Narrow(Clamp(stored, bound(low), bound(high)), type);
}

Tensor FixedPointNode::Saturate(const Tensor& stored) const {
  const absl::StatusOr<Bounds> bounds = ActivationBounds(node_.Text("activation", "NONE"));
  return node_.builder().Check(bounds.status()) ? Saturate(stored, bounds->low, bounds->high)
                                                : stored;
}

absl::Status FixedPointNode::Finish(const Tensor& centered) const {
  return node_.Set(Saturate(centered + OutputZeroPoint()));
}

}  // namespace litegpu
