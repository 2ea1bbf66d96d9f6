#include "delegate/lowering/op_spec.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"

namespace litegpu {

namespace {

constexpr int kMaxRank = 8;

// The type in which a tensor takes up memory. Dequantised weights stay as they are stored.
DataType HeldType(const Lowering& lowering, int tensor) {
  const Subgraph& subgraph = lowering.subgraph();
  const int producer = subgraph.tensors[tensor].constant_producer;
  const bool narrow = producer >= 0 && !std::ranges::binary_search(subgraph.outputs, tensor);
  const DataType type = subgraph.tensors[narrow ? subgraph.nodes[producer].inputs[0] : tensor].type;
  return DeviceType(type, lowering.capabilities()).value_or(type);
}

// A node that only widens weights leaves the question to their readers.
bool MayExceedBinding(const Lowering& lowering, const Node& node, int tensor) {
  const Subgraph& subgraph = lowering.subgraph();
  const auto is_widened = [&](int one) {
    return one != Node::kAbsent && subgraph.tensors[one].constant_producer >= 0 &&
           !std::ranges::binary_search(subgraph.outputs, one);
  };
  if (is_widened(node.outputs.front())) return true;
  const std::optional<int> divisible = node.spec->divisible_input;
  return divisible && *divisible < std::ssize(node.inputs) && node.inputs[*divisible] == tensor &&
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
  if (capabilities.limits_all_tensors && held > capabilities.tensor_bytes &&
      !MayExceedBinding(lowering, node, tensor))
    return refuse("has ", held, " bytes; the device binds up to ", capabilities.tensor_bytes);
  if (info.sparsity && !op.takes_sparse)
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

  if (node.outputs.empty() || std::ssize(node.inputs) <= op.typed_input ||
      node.inputs[op.typed_input] == Node::kAbsent)
    return Unsupported("it has too few inputs or outputs");
  if (op.stream_input && std::ssize(node.inputs) != *op.stream_input + 1)
    return Unsupported(
        "a random op is supported only outside the loops and branches of a partition");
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

absl::Status LowerNode(Lowering& lowering, const Node& node) {
  const OpSpec& op = *node.spec;
  RETURN_IF_ERROR(CheckNode(lowering, node, op));
  NodeContext context(lowering, node);
  if (!context.ReadsBounded()) {
    absl::Status status = op.lower(context);
    // A value that decides a shape may follow from a count.
    if (!IsUnknownValue(status) || !op.propagate || lowering.environment().empty()) return status;
  }
  if (!op.propagate) return CannotPropagate();
  return lowering.Propagating([&] { return (*op.propagate)(context); });
}

bool TypeSet::Contains(DataType type, bool quantized) const {
  return (bits_ >> static_cast<int>(type) & 1) != 0 || (quantized && (bits_ & kQuantizedBit) != 0);
}

std::string TypeSet::ToString() const {
  std::vector<absl::string_view> names;
  for (int bit = 0; bit <= static_cast<int>(DataType::kUint4); ++bit) {
    if ((bits_ >> bit & 1) != 0) names.push_back(Name(static_cast<DataType>(bit)));
  }
  if ((bits_ & kQuantizedBit) != 0) names.emplace_back("quantised");
  return absl::StrJoin(names, ", ");
}

}  // namespace litegpu
