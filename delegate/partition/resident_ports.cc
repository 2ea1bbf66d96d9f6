#include "delegate/partition/resident_ports.h"

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"

namespace litegpu {

namespace {

using Use = ResidentTensor::Use;

ResidentTensor* ResidentOf(const Stage::Port& port, Surroundings& surroundings) {
  return ElementCount(port.shape) > 0 ? surroundings.Resident(port.tensor) : nullptr;
}

// Whether `output` can be computed in the buffer of `input`, and computed there again after a guard
// has tripped. So nothing else may read the old rows, and no float may decide which are written.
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

// Whether the device has done all that it began, and the call has failed for another reason.
bool DeviceIsSound(const absl::Status& status) {
  return status.ok() || HasCause(status, Cause::kGuardTripped) ||
         HasCause(status, Cause::kBadValue) || HasCause(status, Cause::kInterrupted) ||
         HasCause(status, Cause::kOtherShape);
}

}  // namespace

ResidentPorts::ResidentPorts(Stage& stage, Surroundings& surroundings) {
  Graph& graph = stage.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (ResidentOf(stage.inputs[i], surroundings) != nullptr)
      graph.values[graph.inputs[i]].resident = Add(stage.inputs[i], Use::kRead);
  }
  for (size_t i = 0; i < stage.outputs.size(); ++i) {
    AddOutput(stage, i, surroundings);
    Value& value = graph.values[graph.outputs[i]];
    if (value.resident && surroundings.IsMirrored(stage.outputs[i].tensor))
      value.mirrored = places_[*value.resident].mirrored = true;
  }
}

int ResidentPorts::Add(const Stage::Port& port, Use use) {
  places_.push_back({port.tensor, ByteCount(port.type, ElementCount(port.shape)), use});
  return static_cast<int>(places_.size()) - 1;
}

void ResidentPorts::AddOutput(Stage& stage, size_t index, Surroundings& surroundings) {
  Graph& graph = stage.graph;
  const ValueId value = graph.outputs[index];
  const ResidentTensor* const resident = ResidentOf(stage.outputs[index], surroundings);
  if (resident == nullptr) {
    if (graph.values[value].resident) SeparateOutput(graph, index);
    return;
  }
  if (graph.values[value].constant != nullptr || std::ranges::count(graph.inputs, value) > 0 ||
      std::ranges::count(graph.outputs, value) > 1)
    SeparateOutput(graph, index);
  const auto shares = [&](const Stage::Port& port) {
    return ResidentOf(port, surroundings) == resident;
  };
  const ValueId output = graph.outputs[index];
  const auto readers = std::ranges::count_if(stage.inputs, shares);
  if (readers == 1) {
    const ValueId input =
        graph.inputs[std::ranges::find_if(stage.inputs, shares) - stage.inputs.begin()];
    if (CanUpdateInPlace(graph, input, output)) {
      const int place = graph.values[input].resident.value();
      graph.values[output].resident = place;
      places_[place].use = Use::kUpdate;
      // The application may change its own buffer unseen.
      places_[place].tame = graph.values[output].tame =
          graph.values[output].type == DataType::kFloat32 && graph.caution.allows_skipping() &&
          !resident->imported();
      return;
    }
  }
  graph.values[output].resident =
      Add(stage.outputs[index], readers > 0 ? Use::kReplace : Use::kWrite);
}

absl::Status ResidentPorts::Around(Executable& executable, Surroundings& surroundings,
                                   const Home& home, absl::FunctionRef<absl::Status()> run) {
  const absl::Cleanup release = [&] { buffers_.clear(); };
  for (const Place& place : places_) {
    ResidentTensor& resident = *surroundings.Resident(place.tensor);
    if (resident.bytes() < place.bytes)
      return Invalid("tensor ", place.tensor, " has outgrown its buffer");
    ASSIGN_OR_RETURN(buffers_.emplace_back(), resident.Begin(place.use, home));
    if (place.tame && !resident.tame()) {
      trip_ = Trip{Trip::Kind::kUntame, {}};
      return WithCause(Cause::kGuardTripped, absl::AbortedError("a cache may not be tame"));
    }
  }
  RETURN_IF_ERROR(executable.Bind(buffers_));
  const absl::Status ran = run();
  absl::Status status = ran;
  for (const Place& place : places_) {
    if (place.use == Use::kRead || (place.use == Use::kReplace && !ran.ok())) continue;
    ResidentTensor& resident = *surroundings.Resident(place.tensor);
    // The mirror still has what was there before a call that failed.
    const bool undone = !ran.ok() && place.mirrored && resident.IsOnHost();
    if (DeviceIsSound(ran) && !undone) {
      status.Update(resident.Commit(place.use, place.bytes, place.mirrored && ran.ok()));
      if (place.tame && ran.ok()) resident.VouchTame();
    } else {
      resident.Spoil(ran);
    }
  }
  return status;
}

}  // namespace litegpu
