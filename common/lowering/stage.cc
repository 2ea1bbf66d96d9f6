#include "common/lowering/stage.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

void OutputBoundedSizes(Lowering& lowering, Stage& stage) {
  std::vector<Tensor> all;
  for (Stage::Port& port : stage.outputs) {
    const Sizes* sizes = lowering.BoundedSizes(port.tensor);
    if (sizes == nullptr) continue;
    port.bounded = true;
    for (const Size& size : *sizes) all.push_back(size.On(lowering.builder()));
  }
  stage.bounded_sizes = std::ssize(all);
  if (!all.empty()) lowering.builder().Output(Stack(all, 0));
}

// For quantised weights and float activations, the host's kernels quantise each row of those too.
bool HasDynamicRange(const Subgraph& subgraph, const Node& node) {
  return node.op == "FULLY_CONNECTED" && IsFloat(subgraph.tensors[node.inputs[0]].type) &&
         subgraph.tensors[node.inputs[1]].quantized();
}

}  // namespace

absl::StatusOr<Stage> LowerStage(const Partition& partition, size_t begin,
                                 const Capabilities& capabilities,
                                 const InputSource& input_source) {
  const Subgraph& subgraph = *partition.subgraph;
  GraphBuilder builder;
  Lowering lowering(builder, subgraph, capabilities, input_source);
  Stage stage;
  for (stage.end = begin; stage.end < partition.nodes.size(); ++stage.end) {
    const absl::Status status = lowering.Lower(partition.nodes[stage.end]);
    if (IsUnknownValue(status) && stage.end > begin) break;
    RETURN_IF_ERROR(WithContext(NodeLabel(subgraph, partition.nodes[stage.end]), status));
  }

  std::set<int> wanted(partition.outputs.begin(), partition.outputs.end());
  for (const int node : std::span(partition.nodes).subspan(stage.end)) {
    for (const int tensor : subgraph.nodes[node].inputs) {
      if (tensor != Node::kAbsent && subgraph.tensors[tensor].constant_producer < 0)
        wanted.insert(tensor);
    }
  }
  // A tensor that came in and was also set is state.
  wanted.insert(lowering.inputs().begin(), lowering.inputs().end());
  for (const int tensor : wanted) {
    const auto value = lowering.computed().find(tensor);
    if (value == lowering.computed().end()) continue;
    const TensorInfo& info = subgraph.tensors[tensor];
    if (info.list &&
        (std::ranges::count(partition.outputs, tensor) > 0 || info.type != value->second.type))
      return Unsupported(TensorLabel(subgraph, tensor), " is a list, and leaves its partition");
    builder.Output(value->second);
    stage.outputs.push_back({tensor, value->second.shape, value->second.type});
  }

  OutputBoundedSizes(lowering, stage);
  stage.shapes_used = lowering.shapes_used();
  stage.values_used = lowering.values_used();
  ASSIGN_OR_RETURN(stage.graph, std::move(builder).Finish());
  for (const int node : std::span(partition.nodes).subspan(begin, stage.end - begin)) {
    if (HasDynamicRange(subgraph, subgraph.nodes[node]))
      stage.graph.dynamic_range_nodes.push_back(node);
  }
  stage.assumes_shapes =
      std::ranges::count(stage.graph.checks, Cause::kOtherShape, &RangeCheck::cause) > 0;
  // An op's shortcut leaves the shapes certain, and is given up with the assumptions about them.
  for (RangeCheck& check : stage.graph.checks) {
    if (check.cause == Cause::kGuardFailed) check.cause = Cause::kOtherShape;
  }
  for (size_t i = 0; i < lowering.inputs().size(); ++i) {
    const int tensor = lowering.inputs()[i];
    stage.inputs.push_back(
        {tensor, stage.shapes_used.at(tensor), stage.graph.values[stage.graph.inputs[i]].type});
  }
  return stage;
}

Shape Trim(const Stage::Port& port, std::span<const int32_t>& sizes, std::byte* data) {
  Shape shape = port.shape;
  int last_cut = 0;
  for (int axis = 0; axis < Rank(shape); ++axis) {
    shape[axis] = std::clamp<int64_t>(sizes[axis], 0, port.shape[axis]);
    if (shape[axis] < port.shape[axis]) last_cut = axis;
  }
  sizes = sizes.subspan(shape.size());
  if (ElementCount(shape) == 0) return shape;
  const View runs = View::Strided(0, Subshape(shape, 0, last_cut),
                                  Subshape(DenseStrides(port.shape), 0, last_cut));
  const int64_t bytes = ByteCount(port.type, ElementCount(shape) / runs.count());
  for (int64_t run = 1; run < runs.count(); ++run)
    std::memmove(data + run * bytes, data + ByteCount(port.type, runs.Address(run)), bytes);
  return shape;
}

}  // namespace litegpu
