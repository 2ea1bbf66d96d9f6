#include "delegate/partition/variable_ports.h"

#include <utility>

namespace litegpu {

VariablePorts::VariablePorts(const Piece& piece, const Session& session) {
  const absl::StatusOr<Engine*> engine = session.engines().Current();
  resident_ = engine.ok() && (*engine)->driver() != nullptr;
  const auto add = [&](const Node& node, int tensor, bool assigns) {
    const auto found = piece.shared->variables.find(tensor);
    if (found == piece.shared->variables.end()) return;
    const Variable& variable = *found->second;
    Port& port = ports_.try_emplace(tensor, Port{found->second, !assigns, IsControlFlow(node)})
                     .first->second;
    if (assigns && !std::exchange(port.assigned, true))
      assigned_bytes_ += variable.contents.bytes();
    // Types are converted on the host.
    resident_ = resident_ && DeviceType(variable.kind.type, session.CapabilitiesOf(**engine))
                                     .value_or(variable.kind.type) == variable.kind.type;
  };
  for (const int index : piece.nodes) {
    const Node& node = piece.shared->subgraph.nodes[index];
    for (const int tensor : node.inputs) add(node, tensor, /*assigns=*/false);
    for (const int tensor : node.outputs) add(node, tensor, /*assigns=*/true);
  }
}

absl::Status VariablePorts::Open(Port& port) const {
  Variable& variable = *port.variable;
  if (!port.needs_value) return absl::OkStatus();
  if (!variable.has_value && variable.initial_value != nullptr) {
    RETURN_IF_ERROR(variable.contents.CopyFrom(variable.initial_value->bytes()));
    variable.has_value = true;
  }
  if (!variable.has_value && !port.only_in_bodies) {
    return WithCause(Cause::kBadValue,
                     Invalid(variable.name.Label(), " is read before it is assigned"));
  }
  if (resident_) return absl::OkStatus();
  ASSIGN_OR_RETURN(port.present, variable.contents.Read());
  return absl::OkStatus();
}

absl::Status VariablePorts::Around(absl::FunctionRef<absl::Status()> run) {
  for (auto& [tensor, port] : ports_) RETURN_IF_ERROR(Open(port));
  absl::Status status = run();
  for (auto& [tensor, port] : ports_) {
    port.present = nullptr;
    if (!status.ok() || !port.assigned) continue;
    if (!resident_) RETURN_IF_ERROR(port.variable->contents.CopyFrom(port.next));
    port.variable->has_value = true;
  }
  return status;
}

HostTensor VariablePorts::Input(int tensor) const {
  const Port& port = ports_.at(tensor);
  return {port.variable->kind.shape, port.present};
}

std::byte* VariablePorts::Output(int tensor) {
  Port& port = ports_.at(tensor);
  ResidentTensor& contents = port.variable->contents;
  if (resident_) return mirrored() ? contents.Mirror() : nullptr;
  port.next.resize(contents.bytes());
  return port.next.data();
}

ResidentTensor* VariablePorts::Resident(int tensor) const {
  return resident_ ? &ports_.at(tensor).variable->contents : nullptr;
}

}  // namespace litegpu
