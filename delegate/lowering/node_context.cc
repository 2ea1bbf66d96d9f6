#include "delegate/lowering/node_context.h"

#include <algorithm>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/quantization.h"
#include "delegate/model/densify.h"

namespace litegpu {

int NodeContext::TensorAt(const std::vector<int>& tensors, int position) const {
  if (position < std::ssize(tensors) && tensors[position] != Node::kAbsent)
    return tensors[position];
  builder().Check(
      Unsupported(&tensors == &node_.inputs ? "input " : "output ", position, " is missing"));
  return -1;
}

absl::Status NodeContext::RequireInt64(absl::string_view what) const {
  if (lowering_.capabilities().int64) return absl::OkStatus();
  return Unsupported(what, " needs int64, which the device lacks");
}

int NodeContext::InputTensor(int input) const { return std::max(TensorAt(node_.inputs, input), 0); }

const TensorInfo& NodeContext::Info(int input) const {
  return lowering_.subgraph().tensors[InputTensor(input)];
}

const TensorInfo& NodeContext::OutputInfo(int output) const {
  return lowering_.subgraph().tensors[std::max(TensorAt(node_.outputs, output), 0)];
}

DataType NodeContext::OutputType(int output) const {
  const absl::StatusOr<DataType> type =
      DeviceType(OutputInfo(output).type, lowering_.capabilities());
  if (type.ok()) return *type;
  builder().Check(
      Unsupported(TensorLabel(lowering_.subgraph(), std::max(TensorAt(node_.outputs, output), 0)),
                  " ", type.status().message()));
  return DataType::kInt32;
}

Tensor NodeContext::Raw(int input) const {
  const int tensor = TensorAt(node_.inputs, input);
  if (tensor < 0) return builder().Placeholder(DataType::kFloat32);
  const TensorInfo& info = Info(input);
  if (!info.sparsity) return lowering_.Get(tensor);
  ConstantPtr& dense = info.conversions[info.type];
  if (dense == nullptr) {
    const absl::StatusOr<ConstantPtr> made = Densify(info);
    if (!made.ok()) {
      builder().Check(Unsupported(made.status().message()));
      return builder().Placeholder(info.type, info.shape);
    }
    dense = *made;
  }
  return builder().FromConstant(info.type, info.shape, dense);
}

std::vector<Tensor> NodeContext::AllRaw() const {
  std::vector<Tensor> inputs;
  inputs.reserve(input_count());
  for (int i = 0; i < input_count(); ++i) inputs.push_back(Raw(i));
  return inputs;
}

Tensor NodeContext::In(int input) const {
  const Tensor raw = Raw(input);
  return builder().status().ok() && Info(input).quantized()
             ? Dequantize(lowering_, node_.inputs[input], raw)
             : raw;
}

Tensor NodeContext::Real(int input) const {
  Tensor value = In(input);
  if (IsFloat(value.type)) return value;
  builder().Check(Unsupported("input ", input, " has type ", Name(value.type),
                              "; supported: float32, float16, quantised"));
  return builder().Placeholder(DataType::kFloat32, value.shape);
}

Tensor NodeContext::Weights(int input) const {
  if (Info(input).type != DataType::kUint8 || !Info(input).quantized() ||
      !IsFloat(OutputInfo().type) || !builder().status().ok())
    return Real(input);
  absl::StatusOr<Quantization> quantization =
      CheckedQuantization(lowering_.subgraph(), node_.inputs[input]);
  if (!quantization.ok() || quantization->in_blocks()) return Real(input);
  quantization->zero_points = {0};
  const Tensor bytes = Raw(input);
  return Dequantize(Reinterpret(bytes, DataType::kInt8, bytes.shape), *quantization);
}

Tensor NodeContext::Indices(int input) const {
  Tensor value = Raw(input);
  if (!IsFloat(value.type) && value.type != DataType::kComplex64) return value;
  builder().Check(
      Unsupported("input ", input, " has type ", Name(value.type), "; integers are supported"));
  return builder().Placeholder(DataType::kInt32, value.shape);
}

Shape NodeContext::ShapeOf(int input) const {
  const int tensor = TensorAt(node_.inputs, input);
  return tensor < 0 ? Shape() : lowering_.ShapeOf(tensor);
}

bool NodeContext::ReadsBounded() const {
  return std::ranges::any_of(node_.inputs,
                             [&](int tensor) { return lowering_.BoundedSizes(tensor) != nullptr; });
}

absl::StatusOr<std::vector<Number>> NodeContext::Known(int input) const {
  const int tensor = TensorAt(node_.inputs, input);
  // The output's type is checked now, as a dry run ends at an unknown value.
  OutputType();
  RETURN_IF_ERROR(builder().status());
  return lowering_.Known(tensor);
}

absl::StatusOr<Dims> NodeContext::Ints(int input) const {
  if (IsFloat(Info(input).type))
    return Unsupported("input ", input, " has type ", Name(Info(input).type),
                       "; integers are supported");
  ASSIGN_OR_RETURN(const std::vector<Number> numbers, Known(input));
  // Nothing this far out can be a size, and sums of such values cannot overflow.
  constexpr int64_t kFar = int64_t{1} << 40;
  Dims values(numbers.size());
  std::ranges::transform(numbers, values.begin(), [&](const Number& number) {
    return std::clamp(number.integer, -kFar, kFar);
  });
  return values;
}

absl::StatusOr<int64_t> NodeContext::OneInt(int input) const {
  ASSIGN_OR_RETURN(const Dims values, Ints(input));
  if (values.size() != 1)
    return Invalid("input ", input, " has ", values.size(), " values, not one");
  return values[0];
}

absl::Status NodeContext::Store(int tensor, const Tensor& value) const {
  RETURN_IF_ERROR(builder().status());
  const Subgraph& subgraph = lowering_.subgraph();
  const TensorInfo& info = subgraph.tensors[tensor];
  const absl::StatusOr<DataType> type = DeviceType(info.type, lowering_.capabilities());
  if (!type.ok()) return Unsupported(TensorLabel(subgraph, tensor), " ", type.status().message());
  if (info.quantized() && IsFloat(value.type)) {
    lowering_.Set(tensor, Quantize(lowering_, tensor, value));
  } else if (IsFloat(*type) == IsFloat(value.type) &&
             (*type == DataType::kComplex64) == (value.type == DataType::kComplex64)) {
    const Tensor stored = Cast(value, *type);
    lowering_.Set(
        tensor, info.type == DataType::kBfloat16 ? Apply(Opcode::kRoundToBfloat, stored) : stored);
  } else {
    return Unsupported(TensorLabel(subgraph, tensor), " has type ", Name(info.type),
                       "; supported for these inputs: ", Name(value.type));
  }
  if (BitsOf(*type) < 8 && !builder().IsConstant(value))
    return Unsupported(TensorLabel(subgraph, tensor), " has type ", Name(info.type),
                       ", which is supported for weights");
  return builder().status();
}

absl::Status NodeContext::Set(const Tensor& value, int output) const {
  return Store(TensorAt(node_.outputs, output), value);
}

absl::Status NodeContext::SetActivated(const Tensor& value, Activation activation) const {
  // TensorFlow does not clamp.
  if (node_.code == OpCode::kCustom) return Set(Activate(activation, value));
  return Set(ActivateFinite(activation, value, OutputType()));
}

absl::Status NodeContext::SetState(int input, const Tensor& value) const {
  if (Info(input).constant != nullptr)
    return Unsupported("the state at input ", input, " is a constant");
  if (value.count() != Raw(input).count())
    return Invalid("the state ", ToString(Raw(input).shape), " does not fit ",
                   ToString(value.shape));
  Tensor reshaped = value;
  reshaped.shape = Raw(input).shape;
  return Store(TensorAt(node_.inputs, input), reshaped);
}

}  // namespace litegpu
