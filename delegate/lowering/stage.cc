#include "delegate/lowering/stage.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/builder/ops/movement.h"

namespace litegpu {

namespace {

void OutputCountedSizes(Lowering& lowering, Stage& stage) {
  std::vector<Tensor> all;
  for (Stage::Port& port : stage.outputs) {
    const Sizes* sizes = lowering.counts().Of(port.tensor);
    if (sizes == nullptr) continue;
    port.counted = true;
    for (const Size& size : *sizes) all.push_back(size.On(lowering.builder()));
  }
  stage.counted_sizes = std::ssize(all);
  if (!all.empty()) lowering.builder().Output(Stack(all, 0));
}

}  // namespace

absl::StatusOr<Stage> LowerStage(const NodeSet& set, size_t begin, const Capabilities& capabilities,
                                 const HostTensors& host_tensors) {
  GraphBuilder builder;
  Lowering lowering(builder, set.subgraph, set.constant_producers, capabilities, host_tensors);
  Stage stage;
  for (stage.end = begin; stage.end < set.nodes.size(); ++stage.end) {
    const absl::Status status = lowering.Lower(set.nodes[stage.end]);
    if (IsUnknownValue(status) && stage.end > begin) break;
    RETURN_IF_ERROR(WithContext(NodeLabel(set.subgraph, set.nodes[stage.end]), status));
  }

  std::set<int> wanted(set.outputs.begin(), set.outputs.end());
  for (const int node : set.nodes.subspan(stage.end)) {
    for (const int tensor : set.subgraph.nodes[node].inputs) {
      if (tensor != Node::kAbsent && set.constant_producers[tensor] < 0) wanted.insert(tensor);
    }
  }
  // A tensor that came in and was also set is state.
  wanted.insert(lowering.inputs().begin(), lowering.inputs().end());
  for (const int tensor : wanted) {
    const auto value = lowering.computed().find(tensor);
    if (value == lowering.computed().end()) continue;
    const TensorInfo& info = set.subgraph.tensors[tensor];
    if (info.list &&
        (std::ranges::count(set.outputs, tensor) > 0 || info.type != value->second.type))
      return Unsupported(TensorLabel(set.subgraph, tensor), " is a list, and leaves its partition");
    builder.Output(value->second);
    stage.outputs.push_back({tensor, value->second.shape, value->second.type});
  }

  OutputCountedSizes(lowering, stage);
  stage.shapes_used = lowering.shapes_used();
  stage.values_used = lowering.values_used();
  ASSIGN_OR_RETURN(stage.graph, std::move(builder).Finish());
  stage.assumes_shapes =
      std::ranges::count(stage.graph.checks, Cause::kOtherShape, &RangeCheck::cause) > 0;
  for (size_t i = 0; i < lowering.inputs().size(); ++i) {
    const int tensor = lowering.inputs()[i];
    stage.inputs.push_back(
        {tensor, stage.shapes_used.at(tensor), stage.graph.values[stage.graph.inputs[i]].type});
  }
  return stage;
}

}  // namespace litegpu
