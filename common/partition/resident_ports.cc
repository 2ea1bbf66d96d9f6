#include "common/partition/resident_ports.h"

#include <algorithm>

namespace litegpu {

namespace {

using Use = ResidentTensor::Use;

// Types are converted, and bounded outputs trimmed, on the CPU.
bool StaysOnDevice(const Stage::Port& port, const Binding& binding) {
  return binding.on_device != nullptr && port.type == binding.type && !port.bounded &&
         ElementCount(port.shape) > 0;
}

int AddPort(const Stage::Port& port, Use use, std::vector<ResidentPort>& ports) {
  ports.push_back({port.tensor, ByteCount(port.type, ElementCount(port.shape)), use});
  return static_cast<int>(ports.size()) - 1;
}

// Whether `output` can be computed in the buffer of `input`, and computed there again after a guard
// has failed. So nothing else may read the old rows, and no float may decide which are written.
bool CanUpdateInPlace(const Graph& graph, ValueId input, ValueId output) {
  if (std::ranges::count(graph.Results(), input) > 0) return false;
  std::vector<bool> from_floats;
  from_floats.reserve(graph.values.size());
  for (const Value& value : graph.values) from_floats.push_back(IsFloat(value.type));
  const auto is_from_floats = [&](const Operand& read) -> bool { return from_floats[read.value]; };
  int reads = 0;
  bool updates = false;
  for (const Op& op : graph.ops) {
    op.ForEachRead([&](const Operand& read) {
      reads += read.value == input ? 1 : 0;
      if (is_from_floats(read)) from_floats[op.destination.value] = true;
    });
    const auto* scatter = op.As<Scatter>();
    if (scatter == nullptr || !scatter->distinct || op.destination.value != output) continue;
    const Expression& start = op.inputs[Scatter::kStart];
    updates = start.Is(Opcode::kLoad) && start.operands()[0] == graph.Whole(input) &&
              std::ranges::none_of(op.inputs[Scatter::kIndices].operands(), is_from_floats);
  }
  return updates && reads == 1;
}

// Gives the output a value of its own, which ops write.
void SeparateOutput(Graph& graph, size_t index) {
  const ValueId source = graph.outputs[index];
  const ValueId copy = graph.AddValue({graph.values[source].type, graph.values[source].count});
  graph.ops.push_back({.primitive = Map{},
                       .epilogue = Expression::Load(graph.Whole(source)),
                       .destination = graph.Whole(copy)});
  graph.outputs[index] = copy;
}

void MarkOutput(Stage& stage, size_t index, Bindings& io, std::vector<ResidentPort>& ports) {
  Graph& graph = stage.graph;
  const Stage::Port& port = stage.outputs[index];
  const ValueId value = graph.outputs[index];
  if (!StaysOnDevice(port, io[port.tensor])) {
    if (graph.values[value].resident) SeparateOutput(graph, index);
    return;
  }
  if (graph.values[value].constant != nullptr || std::ranges::count(graph.inputs, value) > 0 ||
      std::ranges::count(graph.outputs, value) > 1)
    SeparateOutput(graph, index);
  const ResidentTensor* const resident = io[port.tensor].on_device;
  const auto shares = [&](const Stage::Port& input) {
    return io[input.tensor].resident == resident;
  };
  Value& output = graph.values[graph.outputs[index]];
  const auto readers = std::ranges::count_if(stage.inputs, shares);
  if (readers == 1) {
    const ValueId input =
        graph.inputs[std::ranges::find_if(stage.inputs, shares) - stage.inputs.begin()];
    if (CanUpdateInPlace(graph, input, graph.outputs[index]))
      output.resident = graph.values[input].resident;
  }
  if (output.resident) {
    ports[*output.resident].use = Use::kUpdate;
    // The application may change its own buffer unseen.
    ports[*output.resident].in_range = output.in_range = output.type == DataType::kFloat32 &&
                                                         graph.policy.allows_skipping() &&
                                                         !resident->imported();
  } else {
    output.resident = AddPort(port, readers > 0 ? Use::kReplace : Use::kWrite, ports);
  }
  ports[*output.resident].mirrored = output.mirrored = io.IsMirrored(io[port.tensor]);
}

}  // namespace

std::vector<ResidentPort> MarkResidentPorts(Stage& stage, Bindings& io) {
  std::vector<ResidentPort> ports;
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    const Stage::Port& port = stage.inputs[i];
    if (StaysOnDevice(port, io[port.tensor]))
      stage.graph.values[stage.graph.inputs[i]].resident = AddPort(port, Use::kRead, ports);
  }
  for (size_t i = 0; i < stage.outputs.size(); ++i) MarkOutput(stage, i, io, ports);
  return ports;
}

}  // namespace litegpu
