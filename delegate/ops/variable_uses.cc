#include "delegate/ops/variable_uses.h"

#include <algorithm>
#include <any>
#include <memory>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "delegate/lowering/op_spec.h"
#include "delegate/ops/variables.h"

namespace litegpu {

namespace {

bool HasPorts(const Node& node, size_t inputs, size_t outputs) {
  return node.flaw.empty() && node.inputs.size() == inputs && node.outputs.size() == outputs &&
         std::ranges::count(node.inputs, Node::kAbsent) == 0 &&
         std::ranges::count(node.outputs, Node::kAbsent) == 0;
}

bool IsRandom(const Node& node) { return node.spec != nullptr && node.spec->stream_input; }

// An IF's first operand goes to neither branch.
size_t FirstArgument(const Node& caller) { return caller.Is(builtin::kIf) ? 1 : 0; }

bool IsLoopCondition(const Node& caller, size_t body) {
  return caller.Is(builtin::kWhile) && body == 0;
}

bool CanTakeOperands(const Node& node) {
  if (!IsControlFlow(node) || node.bodies.size() != 2) return false;
  for (size_t body = 0; body < node.bodies.size(); ++body) {
    const std::optional<Subgraph::Ports>& ports = node.bodies[body]->ports;
    if (!ports || ports->arguments.size() + FirstArgument(node) != node.inputs.size() ||
        ports->results.size() != (IsLoopCondition(node, body) ? 1 : node.outputs.size()))
      return false;
  }
  return node.Is(builtin::kIf) || node.inputs.size() == node.outputs.size();
}

class UseFinder {
 public:
  explicit UseFinder(const Subgraph& subgraph) : subgraph_(subgraph) {}

  void AddHandle(int tensor, const VariableName& name) {
    names_[tensor] = name;
    uses_.by_name[name].handles.push_back(tensor);
  }

  void AddNodes() {
    for (const int index : subgraph_.order) {
      const Node& node = subgraph_.nodes[index];
      // The operands from here to there may be handles.
      std::pair<size_t, size_t> handles = {0, 0};
      if (node.Is(kUpdateKvCache) && HasPorts(node, kCache, 2)) {
        AddCache(index);
      } else if (IsRandom(node) && HasPorts(node, *node.spec->stream_input, 1)) {
        AddStream(index);
      } else if (node.Is(builtin::kVarHandle) && HasPorts(node, 0, 1)) {
        const auto& options = std::any_cast<const VarHandleOptions&>(node.options);
        AddHandle(node.outputs[0], {options.container.value, options.shared_name.value});
        UseOf(node.outputs[0])->nodes.push_back(index);
      } else if ((node.Is(builtin::kReadVariable) && HasPorts(node, 1, 1)) ||
                 (node.Is(builtin::kAssignVariable) && HasPorts(node, 2, 0))) {
        AddAccess(index);
        handles = {0, 1};
      } else if (IsControlFlow(node) || node.Is(builtin::kStablehloComposite)) {
        AddCall(index);
        if (CanTakeOperands(node)) handles = {FirstArgument(node), node.inputs.size()};
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if ((i < handles.first || i >= handles.second) && names_.contains(node.inputs[i]))
          Object(node.inputs[i], absl::StrCat("its handle goes to ", NodeLabel(subgraph_, index)));
      }
    }
  }

  // Does nothing unless the tensor is a handle.
  void Object(int tensor, const std::string& flaw) {
    if (VariableUse* use = UseOf(tensor)) use->flaw = flaw;
  }

  VariableUses Finish() && { return std::move(uses_); }

 private:
  std::optional<VariableName> NameOf(int tensor) const {
    const auto found = names_.find(tensor);
    return found != names_.end() ? std::optional(found->second) : std::nullopt;
  }

  VariableUse* UseOf(int tensor) {
    const std::optional<VariableName> name = NameOf(tensor);
    return name ? &uses_.by_name[*name] : nullptr;
  }

  void AddCache(int index) {
    const Node& node = subgraph_.nodes[index];
    const auto& options = std::any_cast<const KvCacheOptions&>(node.options);
    const int layer = std::max(options.layer_index, 0);
    VariableUse& use = uses_.by_name[{node.op, absl::StrCat("cache of layer ", layer)}];
    use.nodes.push_back(index);
    use.is_op_state = true;
    const Shape& keys = subgraph_.tensors[node.inputs[kNewKeys]].shape;
    const Shape shape = Rank(keys) == 4 ? Shape{2, options.rows(), keys[2], keys[3]} : Shape();
    use.kinds.push_back({DataType::kFloat32, shape});
    if (shape.empty()) use.flaw = "its keys do not have four axes";
    if (!CheckShape(shape).ok()) use.flaw = "it is too large";
  }

  void AddStream(int index) {
    VariableUse& use =
        uses_.by_name[{subgraph_.nodes[index].op, absl::StrCat("stream of node ", index)}];
    use.nodes.push_back(index);
    use.is_op_state = true;
    use.kinds.push_back({DataType::kInt32, {RandomStream::kWords}});
    std::vector<std::byte> words(ByteCount(DataType::kInt32, RandomStream::kWords));
    std::random_device entropy;
    for (int word = RandomStream::kKey; word < RandomStream::kWords; ++word)
      StoreElement(DataType::kInt32, words.data(), word, NumberOfInteger(entropy()));
    use.initial_value = std::make_shared<Constant>(std::move(words));
  }

  void AddAccess(int index) {
    const Node& node = subgraph_.nodes[index];
    VariableUse* const use = UseOf(node.inputs[0]);
    if (use == nullptr) {
      // A handle from elsewhere has met an objection there.
      if (subgraph_.tensors[node.inputs[0]].flaw.empty())
        uses_.flaw = "a node picks its variable by number";
      return;
    }
    use->nodes.push_back(index);
    if (node.Is(builtin::kAssignVariable)) {
      use->values.push_back(node.inputs[1]);
      use->assigned = true;
      return;
    }
    const TensorInfo& result = subgraph_.tensors[node.outputs[0]];
    use->reads.push_back(node.outputs[0]);
    use->kinds.push_back({result.type, result.shape});
  }

  void AddCall(int index) {
    const Node& node = subgraph_.nodes[index];
    if (node.bodies.empty()) uses_.flaw = "a node's subgraph cannot be read";
    for (size_t body = 0; body < node.bodies.size(); ++body) {
      VariableUses inner = UsesWithin(node, body);
      if (!inner.flaw.empty()) uses_.flaw = inner.flaw;
      for (auto& [name, within] : inner.by_name) {
        // It keeps its caller on the CPU, and its subgraph is then delegated by itself.
        if (within.is_op_state) continue;
        if (!CanTakeOperands(node) || (within.assigned && IsLoopCondition(node, body)))
          within.flaw = absl::StrCat(NodeLabel(subgraph_, index), " cannot carry it");
        Include(uses_.by_name[name], index, body, std::move(within));
      }
    }
    if (!node.Is(builtin::kWhile) || !CanTakeOperands(node)) return;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<VariableName> name = NameOf(node.inputs[i]);
      if (name && node.outputs[i] != Node::kAbsent) AddHandle(node.outputs[i], *name);
    }
  }

  VariableUses UsesWithin(const Node& caller, size_t body) const {
    UseFinder inner(*caller.bodies[body]);
    if (!CanTakeOperands(caller)) {
      inner.AddNodes();
      return std::move(inner).Finish();
    }
    const auto& [arguments, results] = *caller.bodies[body]->ports;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const std::optional<VariableName> name = NameOf(caller.inputs[FirstArgument(caller) + i]))
        inner.AddHandle(arguments[i], *name);
    }
    inner.AddNodes();
    const bool repeats = caller.Is(builtin::kWhile) && !IsLoopCondition(caller, body);
    for (size_t i = 0; i < results.size(); ++i) {
      const int before = repeats ? arguments[i] : Node::kAbsent;
      if (inner.NameOf(results[i]) == inner.NameOf(before)) continue;
      for (const int tensor : {before, results[i]})
        inner.Object(tensor, "a loop or branch chooses its handle");
    }
    return std::move(inner).Finish();
  }

  void Include(VariableUse& use, int caller, size_t body, VariableUse within) const {
    const auto [call, is_new] =
        use.calls.try_emplace(caller, subgraph_.nodes[caller].bodies.size());
    if (is_new) use.nodes.push_back(caller);
    use.kinds.insert(use.kinds.end(), within.kinds.begin(), within.kinds.end());
    use.assigned |= within.assigned;
    if (!within.flaw.empty()) use.flaw = within.flaw;
    call->second[body] = std::move(within);
  }

  const Subgraph& subgraph_;
  VariableUses uses_;
  // By handle.
  std::map<int, VariableName> names_;
};

int AddTensorFor(Subgraph& subgraph, const TensorInfo& variable) {
  subgraph.tensors.push_back(variable);
  return static_cast<int>(subgraph.tensors.size()) - 1;
}

class Binder {
 public:
  // In a body, each value of the variable has a tensor of its own, as loops need to see what
  // changes.
  Binder(Subgraph& subgraph, const TensorInfo& variable, bool in_body)
      : subgraph_(subgraph),
        variable_(variable),
        in_body_(in_body),
        tensor_(AddTensorFor(subgraph, variable)) {}

  // That has its latest value.
  int tensor() const { return tensor_; }

  void Bind(const VariableUse& use) {
    for (const int index : use.nodes) {
      Node& node = subgraph_.nodes[index];
      if (node.Is(builtin::kReadVariable)) {
        node.inputs = {tensor_};
      } else if (node.Is(builtin::kAssignVariable)) {
        node.inputs = {node.inputs[1]};
        node.outputs = {Next()};
      } else if (node.Is(builtin::kVarHandle)) {
        node.inputs = node.outputs = {tensor_};
        if (in_body_) std::erase(subgraph_.order, index);
      } else if (node.Is(kUpdateKvCache)) {
        BindCache(node);
      } else if (IsRandom(node)) {
        for (auto* ports : {&node.inputs, &node.outputs}) ports->push_back(tensor_);
      } else {
        BindCall(node, use.handles, use.calls.at(index));
      }
    }
  }

 private:
  int Next() { return in_body_ ? tensor_ = AddTensorFor(subgraph_, variable_) : tensor_; }

  // As in the host, signatures share a cache, but each node counts the rows that it has dropped.
  void BindCache(Node& node) {
    const int first = AddTensorFor(
        subgraph_,
        {.name = "first position", .type = DataType::kInt32, .shape = {1}, .is_variable = true});
    for (auto* ports : {&node.inputs, &node.outputs}) ports->insert(ports->end(), {tensor_, first});
  }

  void BindCall(Node& node, const std::vector<int>& handles, const std::vector<VariableUse>& uses) {
    const bool loops = node.Is(builtin::kWhile);
    const bool assigns = std::ranges::any_of(uses, &VariableUse::assigned);
    for (size_t position = 0; position < uses.size(); ++position) {
      const auto body = std::make_shared<Subgraph>(*node.bodies[position]);
      auto& [arguments, results] = *body->ports;
      const auto is_handle = [&](int tensor) {
        return std::ranges::count(uses[position].handles, tensor) > 0;
      };
      std::erase_if(arguments, is_handle);
      std::erase_if(results, is_handle);
      Binder inner(*body, variable_, /*in_body=*/true);
      arguments.push_back(inner.tensor());
      inner.Bind(uses[position]);
      if (loops ? !IsLoopCondition(node, position) : assigns) results.push_back(inner.tensor());
      node.bodies[position] = body;
    }
    for (auto i = std::ssize(node.inputs) - 1; i >= 0; --i) {
      if (std::ranges::count(handles, node.inputs[i]) == 0) continue;
      node.inputs.erase(node.inputs.begin() + i);
      if (loops) node.outputs.erase(node.outputs.begin() + i);
    }
    node.inputs.push_back(tensor_);
    if (loops || assigns) node.outputs.push_back(assigns ? Next() : Node::kAbsent);
  }

  Subgraph& subgraph_;
  const TensorInfo& variable_;
  bool in_body_;
  int tensor_;
};

}  // namespace

std::string VariableName::Label() const {
  return absl::StrCat("variable '", absl::Utf8SafeCEscape(name), "'");
}

VariableUses FindVariableUses(const Subgraph& subgraph) {
  UseFinder finder(subgraph);
  finder.AddNodes();
  for (const int tensor : subgraph.outputs) finder.Object(tensor, "its handle leaves a subgraph");
  return std::move(finder).Finish();
}

int BindVariable(Subgraph& subgraph, const VariableName& name, const VariableUse& use,
                 const VariableKind& kind) {
  const TensorInfo variable = {
      .name = name.name, .type = kind.type, .shape = kind.shape, .is_variable = true};
  Binder binder(subgraph, variable, /*in_body=*/false);
  binder.Bind(use);
  return binder.tensor();
}

}  // namespace litegpu
