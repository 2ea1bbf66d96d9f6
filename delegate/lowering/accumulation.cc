#include "delegate/lowering/accumulation.h"

#include <algorithm>

#include "common/builder/ops/movement.h"

namespace litegpu {

Accumulation::Accumulation(const NodeContext& node, const Inputs& inputs, Activation activation,
                           Kernel kernel)
    : node_(node),
      fixed_(node),
      inputs_(inputs),
      activation_(activation),
      kernel_(kernel),
      integer_(IsInteger()) {}

Tensor Accumulation::Data() const {
  return integer_ ? fixed_.Centered(inputs_.data) : node_.Real(inputs_.data);
}

Tensor Accumulation::Weights() const {
  return integer_ ? fixed_.Centered(inputs_.weights) : node_.Weights(inputs_.weights);
}

absl::Status Accumulation::Finish(const Tensor& data, const Tensor& weights,
                                  Bilinear product) const {
  RETURN_IF_ERROR(node_.builder().status());
  if (!integer_) {
    const Tensor total = WithBias(product(data, weights));
    return kernel_ == Kernel::kBatchMatMul ? node_.Set(total)
                                           : node_.SetActivated(total, activation_);
  }

  const std::vector<double> factors = Factors();
  std::vector<Multiplier> multipliers(factors.size());
  std::ranges::transform(factors, multipliers.begin(), Multiplier::Of);
  // This kernel scales its sums in double, unless its weights have 16 bits.
  const bool in_double =
      kernel_ == Kernel::kFullyConnected && BitsOf(node_.Info(inputs_.weights).type) <= 8;
  if (!IsWide()) {
    const Tensor total = WithBias(product(data, weights));
    return fixed_.Finish(in_double ? Rescale(total, multipliers, Rounding::kOnce)
                                   : RescaleBounded(total, LargestSums(data, weights), multipliers),
                         activation_);
  }

  RETURN_IF_ERROR(node_.RequireInt64("a sum of 16-bit activations"));
  if (data.rank() == 0 || weights.rank() == 0) return Invalid("an operand is a scalar");
  const Tensor total =
      WithBias(ExactSums(product, WithBound(data, inputs_.data),
                         WithBound(weights, inputs_.weights), Depth(data, weights)));
  return fixed_.Finish(in_double ? RescaleFinely(total, factors) : RescaleShort(total, multipliers),
                       activation_);
}

bool Accumulation::IsInteger() const {
  const auto narrow = [](const TensorInfo& info) {
    return info.quantized() && BitsOf(info.type) <= 16 && !info.quantization->in_blocks();
  };
  const auto one_scale = [&](const TensorInfo& info) {
    return narrow(info) && info.quantization->scales.size() == 1;
  };
  const TensorInfo& weights = node_.Info(inputs_.weights);
  return one_scale(node_.Info(inputs_.data)) && one_scale(node_.OutputInfo()) &&
         (one_scale(weights) ||
          (narrow(weights) && weights.quantization->axis == inputs_.channel_axis));
}

bool Accumulation::HasBias() const {
  return node_.Has(inputs_.bias) && ElementCount(node_.ShapeOf(inputs_.bias)) > 0;
}

bool Accumulation::IsWide() const {
  if (BitsOf(node_.Info(inputs_.data).type) <= 8) return false;
  if (!HasBias() || node_.Info(inputs_.bias).type != DataType::kInt32) return true;
  // Sums that do not overflow int32 are the same in int64, where they are scaled more exactly.
  return kernel_ == Kernel::kFullyConnected && node_.lowering().capabilities().int64;
}

// The host ignores the scale of an integer bias.
Tensor Accumulation::WithBias(const Tensor& sums) const {
  if (!HasBias() || !node_.builder().status().ok()) return sums;
  Tensor bias = integer_ ? node_.Indices(inputs_.bias) : node_.Real(inputs_.bias);
  if (bias.arithmetic() != sums.arithmetic()) bias = Cast(bias, sums.type);
  return sums + Reshape(bias, {sums.shape.back()});
}

std::vector<double> Accumulation::Factors() const {
  const double data_scale = fixed_.Scale(inputs_.data);
  const double output_scale = fixed_.OutputScale();
  std::vector<double> factors;
  for (const float scale : fixed_.Parameters(node_.InputTensor(inputs_.weights)).scales)
    factors.push_back(data_scale * scale / output_scale);
  return factors;
}

int64_t Accumulation::Depth(const Tensor& data, const Tensor& weights) const {
  return kernel_ == Kernel::kConvolution
             ? ElementCount(Subshape(weights.shape, 0, weights.rank() - 1))
             : data.shape.back();
}

Dims Accumulation::LargestSums(const Tensor& data, const Tensor& weights) const {
  GraphBuilder& builder = node_.builder();
  if (!builder.status().ok() || data.rank() == 0 || weights.rank() == 0) return {INT32_MAX};
  const int64_t products = Depth(data, weights) * WithBound(data, inputs_.data).largest *
                           WithBound(weights, inputs_.weights).largest;
  if (!HasBias()) return {products};
  const Tensor bias = node_.Indices(inputs_.bias);
  if (!builder.status().ok() || !builder.IsConstant(bias) || bias.type != DataType::kInt32)
    return {INT32_MAX};
  Dims largest;
  for (const Number& one : builder.Numbers(bias))
    largest.push_back(products + std::abs(one.integer));
  return largest;
}

Bounded Accumulation::WithBound(const Tensor& view, int input) const {
  const DataType type = node_.Info(input).type;
  int64_t largest = 0;
  for (const int64_t point : fixed_.Parameters(node_.InputTensor(input)).zero_points)
    largest = std::max({largest, point - Lowest(type).integer, Highest(type).integer - point});
  return {view, largest};
}

}  // namespace litegpu
