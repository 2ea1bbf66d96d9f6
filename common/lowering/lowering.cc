#include "common/lowering/lowering.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace litegpu {

Capabilities CapabilitiesOf(const DeviceInfo& device, bool auto_cast) {
  return {device.limits.int64, auto_cast, device.limits.binding_bytes - device.BoundBytes(1)};
}

absl::StatusOr<DataType> DeviceType(DataType type, const Capabilities& capabilities) {
  if (type == DataType::kBfloat16) return DataType::kFloat32;
  const bool native = BitsOf(type) < 64 ? type != DataType::kUint32
                                        : capabilities.int64 && (type == DataType::kInt64 ||
                                                                 type == DataType::kComplex64);
  if (native) return type;
  if (capabilities.auto_cast && type != DataType::kComplex64) {
    return IsFloat(type)        ? DataType::kFloat32
           : capabilities.int64 ? DataType::kInt64
                                : DataType::kInt32;
  }
  return Unsupported("has type ", Name(type),
                     "; the device supports float32, float16, int32, bool, 8- and 16-bit integers",
                     capabilities.int64 ? ", int64 and complex64" : "",
                     type == DataType::kComplex64 ? "" : ", or this one with auto_cast=true");
}

Lowering::Lowering(GraphBuilder& builder, const Subgraph& subgraph,
                   const Capabilities& capabilities, InputSource input_source)
    : builder_(builder),
      subgraph_(subgraph),
      capabilities_(capabilities),
      input_source_(std::move(input_source)) {}

absl::Status Lowering::Lower(int node) {
  if (input_source_) builder_.SetOrigin(node, NodeLabel(subgraph_, node));
  return Lower(subgraph_.nodes[node]);
}

absl::Status Lowering::Lower(const Node& node) {
  if (!node.flaw.empty()) return Unsupported(node.flaw);
  const absl::Status status = node.lower(*this, node);
  // The builder's error came first, and the function's may only follow from it.
  return builder_.status().ok() ? status : builder_.status();
}

InputValue Lowering::FromOutside(int tensor) {
  if (!input_source_) {
    builder_.Check(Unsupported(TensorLabel(subgraph_, tensor), " is read but never written"));
    return {};
  }
  InputValue value = input_source_(tensor);
  if (!builder_.Check(CheckShape(value.shape))) return {};
  shapes_used_[tensor] = value.shape;
  return value;
}

Tensor Lowering::Fetch(int tensor) {
  const TensorInfo& info = subgraph_.tensors[tensor];
  const absl::StatusOr<DataType> type = DeviceType(info.type, capabilities_);
  if (!type.ok()) {
    builder_.Check(Unsupported(TensorLabel(subgraph_, tensor), " ", type.status().message()));
    return builder_.Placeholder(DataType::kInt32, info.shape);
  }
  if (info.constant == nullptr) {
    inputs_.push_back(tensor);
    return builder_.Input(*type, FromOutside(tensor).shape);
  }
  Tensor constant = builder_.FromConstant(info.type, info.shape, info.constant);
  if (*type == info.type || !builder_.status().ok()) return constant;
  ConstantPtr& converted = info.conversions[*type];
  if (converted == nullptr) {
    std::vector<std::byte> bytes(ByteCount(*type, constant.count()));
    ConvertElements(info.type, info.constant->data(), *type, bytes.data(), constant.count());
    converted = std::make_shared<Constant>(std::move(bytes));
  }
  return builder_.FromConstant(*type, info.shape, converted);
}

Tensor Lowering::Get(int tensor) {
  if (!propagating_ && bounded_.contains(tensor))
    builder_.Check(Unsupported("the size of ", TensorLabel(subgraph_, tensor), " depends on data"));
  if (!computed_.contains(tensor) && subgraph_.tensors[tensor].constant_producer >= 0)
    builder_.Check(Lower(subgraph_.nodes[subgraph_.tensors[tensor].constant_producer]));
  if (const auto found = computed_.find(tensor); found != computed_.end()) return found->second;
  if (const auto found = fetched_.find(tensor); found != fetched_.end()) return found->second;
  return fetched_[tensor] = Fetch(tensor);
}

void Lowering::Set(int tensor, const Tensor& value, const Sizes& sizes) {
  computed_[tensor] = value;
  bounded_.erase(tensor);
  if (!AreConstant(sizes)) bounded_[tensor] = sizes;
}

const Sizes* Lowering::BoundedSizes(int tensor) const {
  const auto found = bounded_.find(tensor);
  return found != bounded_.end() ? &found->second : nullptr;
}

absl::Status Lowering::Propagating(absl::FunctionRef<absl::Status()> propagate) {
  const bool outer = std::exchange(propagating_, true);
  absl::Status status = propagate();
  propagating_ = outer;
  return status;
}

bool Lowering::IsConstant(int tensor) {
  if (subgraph_.tensors[tensor].constant != nullptr) return true;
  return (computed_.contains(tensor) || subgraph_.tensors[tensor].constant_producer >= 0) &&
         builder_.IsConstant(Get(tensor));
}

Shape Lowering::ShapeOf(int tensor) {
  if (const auto found = computed_.find(tensor); found != computed_.end())
    return found->second.shape;
  const TensorInfo& info = subgraph_.tensors[tensor];
  return info.constant != nullptr || subgraph_.tensors[tensor].constant_producer >= 0
             ? info.shape
             : FromOutside(tensor).shape;
}

absl::StatusOr<std::vector<Number>> Lowering::Known(int tensor) {
  const TensorInfo& info = subgraph_.tensors[tensor];
  const auto unknown = [&] {
    return WithCause(Cause::kUnknownValue,
                     Invalid("a shape depends on the value of ", TensorLabel(subgraph_, tensor)));
  };
  if (bounded_.contains(tensor)) return unknown();
  if (computed_.contains(tensor) || subgraph_.tensors[tensor].constant_producer >= 0) {
    const Tensor value = Get(tensor);
    RETURN_IF_ERROR(builder_.status());
    if (!builder_.IsConstant(value)) return unknown();
    return builder_.Numbers(value);
  }
  const InputValue source = info.constant != nullptr ? InputValue{info.shape, info.constant->data()}
                                                     : FromOutside(tensor);
  RETURN_IF_ERROR(builder_.status());
  if (source.data == nullptr && ElementCount(source.shape) > 0) return unknown();
  if (info.constant == nullptr) values_used_.push_back(tensor);
  std::vector<Number> numbers(ElementCount(source.shape));
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = LoadElement(info.type, source.data, i);
  return numbers;
}

}  // namespace litegpu
