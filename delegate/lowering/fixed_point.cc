#include "delegate/lowering/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "common/builder/ops/elementwise.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/quantization.h"

namespace litegpu {

namespace {

bool IsNarrowWithOneScale(const TensorInfo& info) {
  return (info.type == DataType::kInt8 || info.type == DataType::kUint8 ||
          info.type == DataType::kInt16) &&
         info.quantization && info.quantization->scales.size() == 1;
}

}  // namespace

bool FixedPointNode::Applies(const NodeContext& node, int inputs) {
  for (int i = 0; i < inputs; ++i) {
    if (!IsNarrowWithOneScale(node.Info(i))) return false;
  }
  return IsNarrowWithOneScale(node.OutputInfo()) || node.OutputInfo().type == DataType::kBool;
}

Quantization FixedPointNode::Parameters(int tensor) const {
  const absl::StatusOr<Quantization> quantization =
      CheckedQuantization(node_.lowering().subgraph(), tensor);
  return node_.builder().Check(quantization.status()) && !quantization->scales.empty()
             ? *quantization
             : Quantization{{.scales = {1}, .zero_points = {0}}};
}

Tensor FixedPointNode::Centered(int input) const {
  return Center(node_.lowering(), node_.InputTensor(input), node_.Raw(input));
}
float FixedPointNode::Scale(int input) const {
  return Parameters(node_.InputTensor(input)).scales[0];
}
double FixedPointNode::ZeroPoint(int input) const {
  return static_cast<double>(Parameters(node_.InputTensor(input)).zero_points[0]);
}

float FixedPointNode::OutputScale() const { return Parameters(node_.node().outputs[0]).scales[0]; }
double FixedPointNode::OutputZeroPoint() const {
  return static_cast<double>(Parameters(node_.node().outputs[0]).zero_points[0]);
}

Tensor FixedPointNode::Saturate(const Tensor& stored, const Bounds& bounds) const {
  const DataType type = node_.OutputType();
  const auto bound = [&](float real) {
    return std::clamp(OutputZeroPoint() + std::round(real / OutputScale()), Lowest(type).real,
                      Highest(type).real);
  };
  const Tensor clamped = Clamp(stored, bound(bounds.low), bound(bounds.high));
  return Narrow(Narrow(clamped, DataType::kInt32), type);
}

Tensor FixedPointNode::Saturate(const Tensor& stored, Activation activation) const {
  const absl::StatusOr<Bounds> bounds = ActivationBounds(activation);
  return node_.builder().Check(bounds.status()) ? Saturate(stored, *bounds) : stored;
}

absl::Status FixedPointNode::Finish(const Tensor& centered, Activation activation) const {
  return node_.Set(Saturate(centered + OutputZeroPoint(), activation));
}

absl::Status FixedPointNode::FinishByTable(RealFunction function) const {
  const Grid from = {Scale(0), static_cast<int64_t>(ZeroPoint(0))};
  const Grid to = {OutputScale(), static_cast<int64_t>(OutputZeroPoint())};
  return node_.Set(ApplyByTable(function, node_.Raw(0), from, to, node_.OutputType()));
}

}  // namespace litegpu
