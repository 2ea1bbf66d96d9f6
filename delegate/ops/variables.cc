#include "delegate/ops/variables.h"

#include <algorithm>
#include <any>
#include <cstdint>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/builder/ops/indexing.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

struct VarHandleOptions {
  HostText container;
  HostText shared_name;
  LITEGPU_FIELDS(container, shared_name)
};

struct KvCacheOptions {
  int64_t rows() const {
    constexpr int64_t kHostsDefault = 2048;
    return kv_cache_max > 0 ? kv_cache_max : kHostsDefault;
  }

  int32_t kv_cache_max = 0;
  int32_t layer_index = 0;
  LITEGPU_FIELDS(kv_cache_max, layer_index)
};

// The last two come with binding. The cache is [keys or values, row, head, depth].
enum KvCacheInput { kCachePositions, kNewKeys, kNewValues, kCache, kFirstPosition };

absl::Status LowerVarHandle(NodeContext& /*node*/, const VarHandleOptions& /*options*/) {
  return absl::OkStatus();
}

absl::Status LowerReadVariable(NodeContext& node) {
  if (!node.Info(0).is_variable) return Unsupported("its variable is the host's");
  return node.Set(node.Raw(0));
}

absl::Status LowerAssignVariable(NodeContext& node) {
  const Shape& shape = node.OutputInfo().shape;
  // A variable that nothing reads is empty, whatever it is given.
  if (ElementCount(shape) == 0) return absl::OkStatus();
  const Tensor value = node.Raw(0);
  if (value.count() != ElementCount(shape))
    return Invalid("a variable that is read as ", ToString(shape), " cannot take ",
                   ToString(value.shape));
  return node.Set(Reshape(value, shape));
}

// Only the first position counts, and the others follow it. When the last of them does not fit,
// the oldest rows go and the others move up.
absl::Status LowerKvCacheUpdate(NodeContext& node, const KvCacheOptions& /*options*/) {
  constexpr int64_t kLastPosition = 1 << 30;
  GraphBuilder& builder = node.builder();
  const Tensor positions = node.Indices(kCachePositions);
  const Tensor keys = node.Real(kNewKeys);
  const Tensor values = node.Real(kNewValues);
  const Tensor cache = node.Real(kCache);
  const int64_t count = positions.count();
  if (cache.rank() != 4 || positions.rank() != 1 || count == 0 || count > cache.shape[1] ||
      keys.shape != Shape{1, count, cache.shape[2], cache.shape[3]} || values.shape != keys.shape) {
    return Invalid("keys ", ToString(keys.shape), " and values ", ToString(values.shape), " at ",
                   count, " positions do not fit a cache ", ToString(cache.shape));
  }
  const auto rows = static_cast<double>(cache.shape[1]);
  const Tensor start = SliceAxis(positions, 0, 0, 1);
  builder.RequireRange(start, 0, {kLastPosition}, "a position is negative, or above 2^30");
  const Tensor first = node.Indices(kFirstPosition);
  const Tensor offset = Cast(start, DataType::kInt32) - first;
  builder.RequireRange(offset, 0, {kLastPosition}, "a position has already left the cache");

  const Tensor shift = Max(offset + (static_cast<double>(count) - rows), 0);
  const Tensor row = Positions(builder, cache.shape[1]);
  const Tensor kept = GatherAxis(cache, 1, Select(Less(row + shift, rows), row + shift, row));
  const Tensor fresh_row = row - (offset - shift);
  const Tensor is_fresh = And(LessEqual(0, fresh_row), Less(fresh_row, static_cast<double>(count)));
  const Tensor fresh = GatherAxis(Concat({keys, values}, 0), 1, fresh_row);
  const Tensor updated = Select(Reshape(is_fresh, {cache.shape[1], 1, 1}), fresh, kept);
  for (int half = 0; half < 2; ++half)
    RETURN_IF_ERROR(node.Set(SliceAxis(updated, 0, half, 1), half));
  RETURN_IF_ERROR(node.Set(updated, 2));
  return node.Set(first + shift, 3);
}

bool HasPorts(const Node& node, size_t inputs, size_t outputs) {
  return node.flaw.empty() && node.inputs.size() == inputs && node.outputs.size() == outputs &&
         std::ranges::count(node.inputs, Node::kAbsent) == 0 &&
         std::ranges::count(node.outputs, Node::kAbsent) == 0;
}

void AddCacheUse(const Subgraph& subgraph, int index, VariableUses& uses) {
  const Node& node = subgraph.nodes[index];
  const auto& options = std::any_cast<const KvCacheOptions&>(node.options);
  VariableUse& use =
      uses.by_name[{node.op, absl::StrCat("cache of layer ", std::max(options.layer_index, 0))}];
  use.nodes.push_back(index);
  const Shape& keys = subgraph.tensors[node.inputs[kNewKeys]].shape;
  if (Rank(keys) == 4) {
    use.caches.push_back({DataType::kFloat32, {2, options.rows(), keys[2], keys[3]}});
  } else {
    use.flaw = "its keys do not have four axes";
  }
}

int AddVariableTensor(Subgraph& subgraph, std::string name, const VariableKind& kind) {
  subgraph.tensors.push_back(
      {.name = std::move(name), .type = kind.type, .shape = kind.shape, .is_variable = true});
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

}  // namespace

std::string VariableName::Label() const {
  return absl::StrCat("variable '", absl::Utf8SafeCEscape(name), "'");
}

bool IsVariableOp(const Node& node) {
  return node.Is(builtin::kVarHandle) || node.Is(builtin::kReadVariable) ||
         node.Is(builtin::kAssignVariable);
}

VariableUses FindVariableUses(const Subgraph& subgraph) {
  VariableUses uses;
  std::map<int, VariableUse*> by_handle;
  for (const int index : subgraph.plan) {
    const Node& node = subgraph.nodes[index];
    if (node.Is(kUpdateKvCache) && HasPorts(node, kCache, 2)) AddCacheUse(subgraph, index, uses);
    if (node.Is(builtin::kVarHandle) && HasPorts(node, 0, 1)) {
      const auto& options = std::any_cast<const VarHandleOptions&>(node.options);
      VariableUse& use = uses.by_name[{options.container.value, options.shared_name.value}];
      use.nodes.push_back(index);
      use.handles.push_back(node.outputs[0]);
      by_handle[node.outputs[0]] = &use;
      if (std::ranges::count(subgraph.outputs, node.outputs[0]) > 0)
        use.flaw = "its handle leaves a subgraph";
    }
    const bool reads = node.Is(builtin::kReadVariable) && HasPorts(node, 1, 1);
    const bool assigns = node.Is(builtin::kAssignVariable) && HasPorts(node, 2, 0);
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const bool picks = (reads || assigns) && position == 0;
      const auto found = by_handle.find(node.inputs[position]);
      if (found == by_handle.end()) {
        uses.by_number |= picks && subgraph.tensors[node.inputs[0]].flaw.empty();
      } else if (picks) {
        VariableUse& use = *found->second;
        use.nodes.push_back(index);
        (reads ? use.reads : use.values).push_back(reads ? node.outputs[0] : node.inputs[1]);
      } else {
        found->second->flaw = absl::StrCat("its handle goes to ", NodeLabel(subgraph, index));
      }
    }
  }
  return uses;
}

int BindVariable(Subgraph& subgraph, const VariableName& name, const VariableUse& use,
                 const VariableKind& kind) {
  const int tensor = AddVariableTensor(subgraph, name.name, kind);
  for (const int index : use.nodes) {
    Node& node = subgraph.nodes[index];
    if (node.Is(kUpdateKvCache)) {
      // As in the host, signatures share a cache, but each node counts the rows that it dropped.
      const int first = AddVariableTensor(subgraph, "first position", {DataType::kInt32, {1}});
      for (auto* ports : {&node.inputs, &node.outputs})
        ports->insert(ports->end(), {tensor, first});
      continue;
    }
    node.inputs = {node.Is(builtin::kAssignVariable) ? node.inputs[1] : tensor};
    if (!node.Is(builtin::kReadVariable)) node.outputs = {tensor};
  }
  return tensor;
}

OpList VariableOps() {
  return {
      {.op = builtin::kVarHandle, .types = kAnyType, .lower = LowerVarHandle},
      {.op = builtin::kReadVariable, .types = kAnyType, .lower = LowerReadVariable},
      {.op = builtin::kAssignVariable, .types = kAnyType, .lower = LowerAssignVariable},
      {.op = kUpdateKvCache,
       .least_inputs = kFirstPosition + 1,
       .types = {DataType::kFloat32},
       .typed_input = kNewKeys,
       .lower = LowerKvCacheUpdate,
       .options_in_map = true},
  };
}

}  // namespace litegpu
