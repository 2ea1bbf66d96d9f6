#include "delegate/control/callee.h"

#include <algorithm>
#include <utility>

#include "delegate/control/lists.h"

namespace litegpu {

namespace {

absl::StatusOr<Tensors> WithKnownIntegers(const NodeContext& node, Tensors inputs) {
  for (int i = 0; i < node.input_count(); ++i) {
    Tensor& input = inputs[i];
    if (!MayDecideShapes(node.Info(i), input.shape) || node.builder().IsConstant(input)) continue;
    ASSIGN_OR_RETURN(const std::vector<Number> numbers, node.lowering().Known(node.InputTensor(i)));
    input = node.builder().FromNumbers(input.type, input.shape, numbers);
  }
  return inputs;
}

}  // namespace

Callee::Callee(const Lowering& caller, const Subgraph& subgraph)
    : ports_(subgraph.ports.value()),
      lowering_(caller.builder(), subgraph, caller.capabilities(), nullptr),
      steps_(FuseRowUpdates(subgraph, subgraph.order, ports_.results)) {}

void Callee::SetArguments(const Tensors& arguments) {
  lowering_.environment().ForgetWork();
  for (size_t i = 0; i < arguments.size(); ++i) lowering_.Set(ports_.arguments[i], arguments[i]);
}

absl::Status Callee::Lower(const Step& step) {
  absl::Status status = lowering_.Lower(step.node);
  if (status.ok()) return status;
  return WithContext(absl::StrCat("in its subgraph, ", NodeLabel(subgraph(), step.index)), status);
}

absl::Status Callee::Hoist(const Tensors& arguments, const std::vector<bool>& invariant) {
  SetArguments(arguments);
  for (size_t i = 0; i < invariant.size(); ++i) {
    if (invariant[i]) invariant_.insert(ports_.arguments[i]);
  }
  for (const Step& step : steps_) {
    if (!std::ranges::all_of(step.node.inputs, [&](int tensor) { return IsInvariant(tensor); }))
      continue;
    const GraphBuilder::Mark before = builder().Here();
    RETURN_IF_ERROR(Lower(step));
    // What can fail or go on for ever must not run if there is no call.
    if (builder().OnlyComputesSince(before)) {
      hoisted_.insert(step.index);
      invariant_.insert(step.node.outputs.begin(), step.node.outputs.end());
    } else {
      builder().Rewind(before);
      lowering_.environment().ForgetWork();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> Callee::Call(const Tensors& arguments, const std::map<int, Tensor>& given) {
  SetArguments(arguments);
  for (const auto& [tensor, value] : given) lowering_.Set(tensor, value);
  for (const Step& step : steps_) {
    const auto is_given = [&](int tensor) { return given.contains(tensor); };
    if (!hoisted_.contains(step.index) && std::ranges::none_of(step.node.outputs, is_given))
      RETURN_IF_ERROR(Lower(step));
  }
  Tensors results;
  for (const int tensor : ports_.results) results.push_back(Get(tensor));
  RETURN_IF_ERROR(builder().status());
  return results;
}

absl::StatusOr<Tensor> Callee::Apply(const Step& step, const Tensor& input) {
  lowering_.Set(step.node.inputs.front(), input);
  RETURN_IF_ERROR(Lower(step));
  return Get(step.node.outputs.front());
}

const Node* Callee::ProducerOf(int tensor) const {
  const auto step = std::ranges::find_if(
      steps_, [&](const Step& one) { return std::ranges::count(one.node.outputs, tensor) > 0; });
  return step != steps_.end() && step->node.flaw.empty() ? &step->node : nullptr;
}

int Callee::ReadsOf(int tensor) const {
  auto reads = std::ranges::count(ports_.results, tensor);
  for (const Step& step : steps_) reads += std::ranges::count(step.node.inputs, tensor);
  return static_cast<int>(reads);
}

bool Callee::IsInvariant(int tensor) const {
  return tensor == Node::kAbsent || subgraph().tensors[tensor].constant != nullptr ||
         invariant_.contains(tensor);
}

absl::Status CheckCallee(const NodeContext& node, size_t position, int arguments, int results) {
  const auto& bodies = node.node().bodies;
  if (position >= bodies.size()) return Unsupported("its subgraphs cannot be read");
  const std::optional<Subgraph::Ports>& ports = bodies[position]->ports;
  if (!ports) {
    return Unsupported(
        "the host does not show the order of its subgraphs' inputs, as the model has no constant");
  }
  if (std::ssize(ports->arguments) != arguments || std::ssize(ports->results) != results)
    return Unsupported("a subgraph's inputs or outputs do not fit it");
  return absl::OkStatus();
}

absl::Status LowerCaller(NodeContext& node, IterationFunction lower) {
  const Tensors inputs = node.AllRaw();
  RETURN_IF_ERROR(node.builder().status());
  const GraphBuilder::Mark before = node.builder().Here();
  absl::StatusOr<Tensors> results = lower(inputs);
  if (IsUnknownValue(results.status())) {
    node.builder().Rewind(before);
    ASSIGN_OR_RETURN(const Tensors known, WithKnownIntegers(node, inputs));
    results = lower(known);
    if (IsUnknownValue(results.status())) return Unsupported(results.status().message());
  }
  RETURN_IF_ERROR(results.status());
  for (int i = 0; i < node.output_count(); ++i) {
    // The host's own kernel drops the outputs that nothing reads.
    if (node.node().outputs[i] == Node::kAbsent) continue;
    const Tensor& result = (*results)[i];
    RETURN_IF_ERROR(node.OutputInfo(i).list ? SetList(node, result, i) : node.Set(result, i));
  }
  return absl::OkStatus();
}

}  // namespace litegpu
