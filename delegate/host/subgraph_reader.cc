#include "delegate/host/subgraph_reader.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "delegate/control/lists.h"
#include "delegate/host/accelerator_abi.h"
#include "delegate/host/kernel_calls.h"
#include "delegate/host/model_file.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/tensors.h"
#include "delegate/model/flex_options.h"
#include "delegate/model/option_fields.h"
#include "delegate/ops/table.h"

namespace litegpu::host {

namespace {

struct HostType {
  const char* name;
  std::optional<DataType> type;
};

constexpr int kVariantType = 15;

// By the host's code.
constexpr auto kTypes = std::to_array<HostType>({
    {"none", {}},           {"", DataType::kFloat32},  {"", DataType::kInt32},
    {"", DataType::kUint8}, {"", DataType::kInt64},    {"string", {}},
    {"", DataType::kBool},  {"", DataType::kInt16},    {"", DataType::kComplex64},
    {"", DataType::kInt8},  {"", DataType::kFloat16},  {"", DataType::kFloat64},
    {"complex128", {}},     {"", DataType::kUint64},   {"resource", {}},
    {"variant", {}},        {"", DataType::kUint32},   {"", DataType::kUint16},
    {"", DataType::kInt4},  {"", DataType::kBfloat16}, {"", DataType::kInt2},
    {"", DataType::kUint4}, {"float8_e4m3fn", {}},     {"float8_e5m2", {}},
});

void ReadQuantization(const Tensor& tensor, TensorInfo& info) {
  if (tensor.quantization_kind == QuantizationKind::kNone || tensor.quantization == nullptr) return;
  if (tensor.quantization_kind == QuantizationKind::kAffine) {
    const auto& affine = *static_cast<const AffineQuantization*>(tensor.quantization);
    const std::vector<int> zero_points = ToVector(affine.zero_points);
    Quantization& read = info.quantization.emplace();
    read.zero_points.assign(zero_points.begin(), zero_points.end());
    read.axis = affine.axis;
    if (affine.scales != nullptr)
      read.scales.assign(affine.scales->items().begin(), affine.scales->items().end());
    return;
  }
  const bool shaped = tensor.quantization_kind == QuantizationKind::kShapedBlocks;
  if (!shaped && tensor.quantization_kind != QuantizationKind::kBlockwise) {
    info.flaw = "is quantised in a way other than by tensor, by channel or in blocks";
    return;
  }
  const auto& blocks = *static_cast<const BlockwiseQuantization*>(tensor.quantization);
  const std::vector<int> sizes =
      shaped
          ? ToVector(static_cast<const ShapedBlockQuantization*>(tensor.quantization)->block_shape)
          : std::vector<int>();
  Dims block(sizes.begin(), sizes.end());
  if (block.empty()) block = Join(Dims(std::max(Rank(info.shape) - 1, 0), 1), {blocks.block_size});
  info.quantization = {{.zero_points = {0}, .axis = blocks.axis},
                       block,
                       blocks.scale_tensor,
                       blocks.zero_point_tensor};
}

litegpu::Sparsity ReadSparsity(const Sparsity& source) {
  litegpu::Sparsity sparsity{ToVector(source.order), ToVector(source.block_axes), {}};
  for (const SparseLevel& level : std::span(source.levels, source.level_count)) {
    sparsity.levels.push_back({level.compressed != 0, level.dense_size, ToVector(level.segments),
                               ToVector(level.indices)});
  }
  return sparsity;
}

TensorInfo ReadTensor(const Tensor& tensor, SharedMappings& mappings) {
  TensorInfo info{.name = tensor.name != nullptr ? tensor.name : "", .shape = ShapeOf(tensor)};
  if (tensor.type == kVariantType) {
    info.list = true;
  } else if (tensor.type < 0 || tensor.type >= std::ssize(kTypes)) {
    info.flaw = absl::StrCat("has the unknown type ", tensor.type);
  } else if (const HostType& known = kTypes[tensor.type]; known.type) {
    info.type = *known.type;
  } else {
    info.flaw = absl::StrCat("has type ", known.name);
  }
  if (tensor.allocation == Allocation::kVariant || tensor.allocation > Allocation::kNonCpu)
    info.flaw = "is not in the host's memory";
  if (tensor.allocation == Allocation::kMapped) {
    const std::span<const std::byte> bytes(tensor.data, tensor.data != nullptr ? tensor.bytes : 0);
    info.constant = std::make_shared<Constant>(bytes, mappings.Around(bytes));
  }
  ReadQuantization(tensor, info);
  if (tensor.sparsity != nullptr) info.sparsity = ReadSparsity(*tensor.sparsity);
  return info;
}

absl::Status ReadOptions(const Node& node, int version, const OpSpec& spec,
                         const OptionFields& fields) {
  if (!spec.op.custom()) {
    // The struct's size is not told; the fields are only those that are there.
    constexpr size_t kLargestStruct = 512;
    return ReadFields(fields,
                      {static_cast<const std::byte*>(node.builtin_options),
                       node.builtin_options != nullptr ? kLargestStruct : 0},
                      version);
  }
  const std::span bytes(static_cast<const std::byte*>(node.custom_options),
                        node.custom_options != nullptr ? std::max(node.custom_options_size, 0) : 0);
  const bool select_tf = absl::StartsWith(spec.op.name, "Flex");
  if (!select_tf && !spec.options_in_map) return ReadFields(fields, bytes);
  ASSIGN_OR_RETURN(const Attributes attributes,
                   select_tf ? ReadFlexOptions(bytes) : ReadOptionMap(bytes));
  return SetFields(fields, attributes, OtherNames::kIgnore);
}

// Gives the indices of the node's bodies.
std::vector<int> ReadNode(const Node& source, const Registration& registration,
                          litegpu::Node& node) {
  node = {.version = registration.version,
          .inputs = ToVector(source.inputs),
          .outputs = ToVector(source.outputs),
          .intermediates = ToVector(source.intermediates)};
  if (registration.builtin_code == OpCode::kCustom && registration.custom_name != nullptr) {
    Identify(node, Custom(registration.custom_name));
  } else {
    Identify(node, registration.builtin_code);
  }
  if (node.spec == nullptr) return {};
  const OptionFields fields = node.spec->lower.NewOptions(node);
  node.flaw = std::string(ReadOptions(source, node.version, *node.spec, fields).message());
  std::vector<int> bodies;
  for (const OptionField& field : fields) {
    if (const auto* body = std::get_if<BodyIndex*>(&field.pointer);
        body != nullptr && node.flaw.empty())
      bodies.push_back((*body)->value);
  }
  return bodies;
}

absl::Status FindPorts(Context& context, Subgraph& subgraph) {
  std::set<int> inputs;
  for (const int index : subgraph.order)
    inputs.insert(subgraph.nodes[index].inputs.begin(), subgraph.nodes[index].inputs.end());
  for (const int index : subgraph.order) {
    for (const int tensor : subgraph.nodes[index].outputs) inputs.erase(tensor);
  }
  std::ranges::copy_if(inputs, std::back_inserter(subgraph.inputs), [&](int tensor) {
    return tensor >= 0 && subgraph.tensors[tensor].constant == nullptr;
  });
  // What leaves a partition of all nodes is what leaves the subgraph.
  ASSIGN_OR_RETURN(const std::span<const DelegateParams> whole, Preview(context, subgraph.order));
  for (const DelegateParams& partition : whole)
    std::ranges::copy(partition.outputs->items(), std::back_inserter(subgraph.outputs));
  std::ranges::sort(subgraph.outputs);
  return absl::OkStatus();
}

class Reader {
 public:
  explicit Reader(Context& root) : root_(root) {}

  absl::StatusOr<ReadResult> ReadRoot() {
    ASSIGN_OR_RETURN(ReadResult result, Read(root_));
    TypeLists(result.subgraph);
    if (all_bodies_.empty()) return result;
    std::span<const uint8_t> file;
    RETURN_IF_ERROR(ForEachSubgraph(root_, [&](const Context& any) {
      if (file.empty()) file = FindModelFile(any);
      return absl::OkStatus();
    }));
    for (const auto& [index, body] : all_bodies_) body->ports = ReadPorts(file, index, *body);
    const int own = IndexOf(root_).value_or(0);
    std::erase_if(result.bodies, [&](const ReadResult::Body& body) { return body.index <= own; });
    return result;
  }

 private:
  absl::StatusOr<ReadResult> Read(Context& context) {
    ReadResult result;
    Subgraph& subgraph = result.subgraph;
    open_.insert(&context);
    const absl::Cleanup close = [&] { open_.erase(&context); };
    for (const Tensor& tensor : std::span(context.tensors, context.tensor_count))
      subgraph.tensors.push_back(ReadTensor(tensor, mappings_));
    subgraph.order = ExecutionPlan(context);
    for (const int index : subgraph.order) {
      const auto [node, registration] = NodeAt(context, index);
      if (index >= std::ssize(subgraph.nodes)) subgraph.nodes.resize(index + 1);
      const std::vector<int> bodies = ReadNode(*node, *registration, subgraph.nodes[index]);
      for (const int body : bodies) ReadBody(context, index, body, result);
      if (subgraph.nodes[index].bodies.size() < bodies.size()) subgraph.nodes[index].bodies.clear();
      const OpSpec* const spec = subgraph.nodes[index].spec;
      subgraph.nodes[index].host_lacks =
          IsUnresolved(*registration) ||
          (spec != nullptr && spec->stubbed &&
           context.get_external_context(&context, litert::kBufferContextKind) != nullptr);
    }
    MarkConstantProducers(subgraph);
    MarkDynamicShapes(context, subgraph);
    RETURN_IF_ERROR(FindPorts(context, subgraph));
    return result;
  }

  void ReadBody(Context& context, int index, int body_index, ReadResult& result) {
    constexpr size_t kDeepestNesting = 8;
    litegpu::Node& node = result.subgraph.nodes[index];
    if (open_.size() > kDeepestNesting) return;
    Context* body = nullptr;
    // Releasing a context that is being read would close it.
    if (context.acquire_subgraph(&context, body_index, &body) != kOk || open_.contains(body))
      return;
    if (absl::StatusOr<ReadResult> inner = Read(*body); inner.ok()) {
      const auto read = std::make_shared<Subgraph>(std::move(inner->subgraph));
      node.bodies.push_back(read);
      all_bodies_.emplace_back(body_index, read);
      result.bodies.push_back({index, body_index, body});
      for (const ReadResult::Body& nested : inner->bodies)
        result.bodies.push_back({index, nested.index, nested.context});
    }
    context.release_subgraph(&context, body_index);
  }

  Context& root_;
  std::set<const Context*> open_;
  SharedMappings mappings_;
  // With their indices in the model.
  std::vector<std::pair<int, std::shared_ptr<Subgraph>>> all_bodies_;
};

}  // namespace

absl::StatusOr<ReadResult> ReadSubgraph(Context& context) { return Reader(context).ReadRoot(); }

}  // namespace litegpu::host
