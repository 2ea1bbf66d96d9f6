#include "delegate/lowering/lowering.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "delegate/lowering/node_context.h"
#include "delegate/lowering/op_spec.h"

namespace litegpu {

namespace {

constexpr int kMaxRank = 8;

// The type in which a tensor takes up memory. Dequantised weights stay as they are stored.
DataType HeldType(const Lowering& lowering, int tensor) {
  const Subgraph& subgraph = lowering.subgraph();
  const int producer = lowering.constant_producers()[tensor];
  const bool narrow = producer >= 0 && !std::ranges::binary_search(subgraph.outputs, tensor);
  const DataType type = subgraph.tensors[narrow ? subgraph.nodes[producer].inputs[0] : tensor].type;
  return DeviceType(type, lowering.capabilities()).value_or(type);
}

// A node that only widens weights leaves the question to their readers.
bool MayExceedBinding(const Lowering& lowering, const Node& node, int tensor) {
  const Subgraph& subgraph = lowering.subgraph();
  const auto is_widened = [&](int one) {
    return one != Node::kAbsent && lowering.constant_producers()[one] >= 0 &&
           !std::ranges::binary_search(subgraph.outputs, one);
  };
  if (is_widened(node.outputs.front())) return true;
  const std::optional<int> divisible = node.spec->divisible_input;
  return divisible && node.inputs[*divisible] == tensor &&
         (subgraph.tensors[tensor].constant != nullptr || is_widened(tensor));
}

absl::Status CheckTensor(const Lowering& lowering, const Node& node, int tensor, const OpSpec& op) {
  const Subgraph& subgraph = lowering.subgraph();
  const Capabilities& capabilities = lowering.capabilities();
  const TensorInfo& info = subgraph.tensors[tensor];
  const auto refuse = [&](const auto&... parts) {
    return Unsupported(TensorLabel(subgraph, tensor), " ", parts...);
  };
  if (!info.flaw.empty()) return refuse(info.flaw, "; supported: ", op.types.ToString());
  if (info.list && !op.takes_lists) return refuse("is a list; supported: ", op.types.ToString());
  if (Rank(info.shape) > kMaxRank)
    return refuse("has rank ", info.shape.size(), "; up to ", kMaxRank, " is supported");
  if (const absl::Status shape = CheckShape(info.shape); !shape.ok())
    return refuse("is too large: ", shape.message());
  const int64_t held = ByteCount(HeldType(lowering, tensor), ElementCount(info.shape));
  if (held > capabilities.tensor_bytes && !MayExceedBinding(lowering, node, tensor))
    return refuse("has ", held, " bytes; the device binds up to ", capabilities.tensor_bytes);
  if (info.sparsity && op.op.number != builtin::kDensify.number)
    return refuse("is sparse; it is supported behind a DENSIFY");
  const int64_t bytes = ByteCount(info.type, ElementCount(info.shape));
  if (info.constant != nullptr && !info.sparsity && std::ssize(info.constant->bytes()) < bytes)
    return refuse("has too few bytes for its shape");
  return absl::OkStatus();
}

absl::Status CheckNode(const Lowering& lowering, const Node& node, const OpSpec& op) {
  const Subgraph& subgraph = lowering.subgraph();
  const Capabilities& capabilities = lowering.capabilities();
  if (node.version > op.max_version)
    return Unsupported("version ", node.version, " is not supported; up to ", op.max_version,
                       " is");

  if (std::ssize(node.inputs) < op.least_inputs || node.outputs.empty() ||
      node.inputs[op.typed_input] == Node::kAbsent) {
    return Unsupported("it has too few inputs or outputs; ", op.least_inputs, " inputs are needed");
  }
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const int tensor : *tensors) {
      if (tensor != Node::kAbsent) RETURN_IF_ERROR(CheckTensor(lowering, node, tensor, op));
    }
  }
  const int typed = node.inputs[op.typed_input];
  const TensorInfo& info = subgraph.tensors[typed];
  if (op.types.Contains(
          DeviceType(info.type, {.auto_cast = capabilities.auto_cast}).value_or(info.type),
          info.quantized()))
    return absl::OkStatus();
  const bool castable =
      op.types.Contains(DeviceType(info.type, {.auto_cast = true}).value_or(info.type), false);
  return Unsupported(TensorLabel(subgraph, typed), " has type ", Name(info.type),
                     "; supported: ", op.types.ToString(),
                     castable ? ", or this one with auto_cast=true" : "");
}

}  // namespace

absl::StatusOr<DataType> DeviceType(DataType type, const Capabilities& capabilities) {
  if (type == DataType::kBfloat16) return DataType::kFloat32;
  if (type == DataType::kInt2) return DataType::kInt4;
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
                   std::span<const int> constant_producers, const Capabilities& capabilities,
                   HostTensors host_tensors)
    : builder_(builder),
      subgraph_(subgraph),
      constant_producers_(constant_producers),
      capabilities_(capabilities),
      host_tensors_(std::move(host_tensors)) {}

absl::Status Lowering::Lower(int node) {
  if (host_tensors_) builder_.SetOrigin(node, NodeLabel(subgraph_, node));
  return Lower(subgraph_.nodes[node]);
}

absl::Status Lowering::Lower(const Node& node) {
  if (!node.flaw.empty()) return Unsupported(node.flaw);
  RETURN_IF_ERROR(CheckNode(*this, node, *node.spec));
  NodeContext context(*this, node);
  const absl::Status status = counts_.Lower(context);
  // The builder's error came first, and the function's may only follow from it.
  return builder_.status().ok() ? status : builder_.status();
}

HostTensor Lowering::FromHost(int tensor) {
  if (!host_tensors_) {
    builder_.Check(Unsupported(TensorLabel(subgraph_, tensor), " is read but never written"));
    return {};
  }
  HostTensor host = host_tensors_(tensor);
  if (!builder_.Check(CheckShape(host.shape))) return {};
  shapes_used_[tensor] = host.shape;
  return host;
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
    return builder_.Input(*type, FromHost(tensor).shape);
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
  if (counts_.Hides(tensor))
    builder_.Check(Unsupported("the size of ", TensorLabel(subgraph_, tensor), " depends on data"));
  if (!computed_.contains(tensor) && constant_producers_[tensor] >= 0)
    builder_.Check(Lower(subgraph_.nodes[constant_producers_[tensor]]));
  if (const auto found = computed_.find(tensor); found != computed_.end()) return found->second;
  if (const auto found = fetched_.find(tensor); found != fetched_.end()) return found->second;
  return fetched_[tensor] = Fetch(tensor);
}

void Lowering::Set(int tensor, const Tensor& value) {
  computed_[tensor] = value;
  counts_.Set(tensor, {});
}

bool Lowering::IsConstant(int tensor) {
  if (subgraph_.tensors[tensor].constant != nullptr) return true;
  return (computed_.contains(tensor) || constant_producers_[tensor] >= 0) &&
         builder_.IsConstant(Get(tensor));
}

Shape Lowering::ShapeOf(int tensor) {
  if (const auto found = computed_.find(tensor); found != computed_.end())
    return found->second.shape;
  const TensorInfo& info = subgraph_.tensors[tensor];
  return info.constant != nullptr || constant_producers_[tensor] >= 0 ? info.shape
                                                                      : FromHost(tensor).shape;
}

absl::StatusOr<std::vector<Number>> Lowering::Known(int tensor) {
  const TensorInfo& info = subgraph_.tensors[tensor];
  const auto unknown = [&] {
    return WithCause(Cause::kUnknownValue,
                     Invalid("a shape depends on the value of ", TensorLabel(subgraph_, tensor)));
  };
  if (counts_.Of(tensor) != nullptr) return unknown();
  if (computed_.contains(tensor) || constant_producers_[tensor] >= 0) {
    const Tensor value = Get(tensor);
    RETURN_IF_ERROR(builder_.status());
    if (!builder_.IsConstant(value)) return unknown();
    return builder_.Numbers(value);
  }
  const HostTensor source =
      info.constant != nullptr ? HostTensor{info.shape, info.constant->data()} : FromHost(tensor);
  RETURN_IF_ERROR(builder_.status());
  if (source.data == nullptr && ElementCount(source.shape) > 0) return unknown();
  if (info.constant == nullptr) values_used_.push_back(tensor);
  std::vector<Number> numbers(ElementCount(source.shape));
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = LoadElement(info.type, source.data, i);
  return numbers;
}

}  // namespace litegpu
