#include "common/partition/bindings.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace litegpu {

namespace {

absl::Status OpenVariable(const Binding& binding) {
  Variable& variable = *binding.variable;
  if (variable.has_value || !binding.is_input) return absl::OkStatus();
  if (variable.initial_value != nullptr) {
    RETURN_IF_ERROR(variable.contents.CopyFrom(variable.initial_value->bytes()));
    variable.has_value = true;
  }
  if (variable.has_value || !binding.needs_value) return absl::OkStatus();
  return WithCause(Cause::kBadValue, Invalid(variable.label, " is read before it is assigned"));
}

// A plan that writes a buffer replaces all of it, so a larger one keeps its tail only on the CPU.
bool FitsOnDevice(const Binding& binding) {
  return !binding.is_output || binding.resident->imported() ||
         binding.resident->bytes() == binding.bytes();
}

}  // namespace

bool Overlap(const Binding& a, const Binding& b) {
  if (a.resident != nullptr)
    return a.resident == b.resident || (b.data != nullptr && a.resident->locked_at() == b.data);
  if (b.resident != nullptr) return Overlap(b, a);
  return a.is_buffer() && b.is_buffer() && a.data != nullptr && b.data != nullptr &&
         std::less()(a.data, b.data + b.capacity) && std::less()(b.data, a.data + a.capacity);
}

Bindings::Bindings(const Partition& partition)
    : subgraph_(partition.subgraph), by_tensor_(subgraph_->tensors.size()) {
  for (const int tensor : partition.inputs) ports_.emplace_back(&Add(tensor))->is_input = true;
  int64_t assigned_bytes = 0;
  for (const int tensor : partition.outputs) {
    Binding& output = (*this)[tensor];
    output.is_output = true;
    if (!output.is_input) ports_.push_back(&output);
    if (output.variable != nullptr) assigned_bytes += output.bytes();
  }
  mirrors_ = assigned_bytes <= kMostMirroredBytes;
  // Backwards, so that the first reader decides.
  for (auto index = partition.nodes.rbegin(); index != partition.nodes.rend(); ++index) {
    const Node& node = subgraph_->nodes[*index];
    for (const int tensor : node.inputs) {
      if (tensor >= 0 && by_tensor_[tensor] != nullptr)
        by_tensor_[tensor]->needs_value = node.bodies.empty();
    }
  }
}

Binding& Bindings::Add(int tensor) {
  const TensorInfo& info = subgraph_->tensors[tensor];
  Binding& binding = all_.emplace_back(Binding{
      .tensor = tensor, .type = info.type, .variable = info.variable.get(), .shape = info.shape});
  if (binding.variable != nullptr) binding.resident = &binding.variable->contents;
  by_tensor_[tensor] = &binding;
  return binding;
}

absl::Status Bindings::Begin(Phase phase) {
  phase_ = phase;
  Undo(absl::OkStatus());  // An exception may have ended the last call.
  bool moved = false;
  for (Binding* const binding : ports_) {
    const bool stays = binding->resident != nullptr && !keeps_on_cpu_ && FitsOnDevice(*binding);
    ResidentTensor* const on_device = stays ? binding->resident : nullptr;
    moved |= std::exchange(binding->on_device, on_device) != on_device;
  }
  for (Binding* const binding : moved ? ports() : std::span<Binding* const>()) {
    binding->first_sharer =
        binding->on_device == nullptr
            ? Binding::kNotOnDevice
            : (*std::ranges::find(ports_, binding->on_device, &Binding::on_device))->tensor;
  }
  for (Binding* const binding : ports_) {
    if (binding->resident != nullptr) binding->data = nullptr;
    if (!running() || !binding->is_input) continue;
    RETURN_IF_ERROR(binding->variable != nullptr ? OpenVariable(*binding)
                                                 : CheckCapacity(*binding));
    if (keeps_on_cpu_ && binding->resident != nullptr) {
      ASSIGN_OR_RETURN(binding->data, binding->resident->Read());
    }
  }
  return absl::OkStatus();
}

absl::Status Bindings::CheckCapacity(const Binding& binding) const {
  if (!binding.is_buffer() || binding.bytes() <= binding.capacity) return absl::OkStatus();
  return WithCause(Cause::kBadValue,
                   Invalid("the buffer of ", TensorLabel(*subgraph_, binding.tensor), " has ",
                           binding.capacity, " bytes, and the tensor needs ", binding.bytes()));
}

InputValue Bindings::ValueOf(int tensor) {
  const Binding& binding = (*this)[tensor];
  return {binding.present_shape(), binding.staged_shape ? binding.staged.data() : binding.data};
}

absl::StatusOr<std::byte*> Bindings::Read(int tensor) {
  Binding& binding = (*this)[tensor];
  if (binding.staged_shape) return binding.staged.data();
  if (binding.data != nullptr || binding.bytes() == 0) return binding.data;
  if (binding.resident != nullptr) return binding.resident->Read();
  return Invalid(TensorLabel(*subgraph_, tensor), " has no data");
}

std::byte* Bindings::Stage(int tensor, const Shape& shape) {
  Binding& binding = (*this)[tensor];
  if (!binding.staged_shape) staged_.push_back(&binding);
  binding.staged_shape = shape;
  binding.staged.resize(binding.bytes());
  return binding.staged.data();
}

std::byte* Bindings::Write(int tensor, const Shape& shape) {
  const Binding& output = (*this)[tensor];
  const auto is_read = [&](const Binding* other) {
    return other->is_input && Overlap(*other, output);
  };
  const bool direct = output.data != nullptr && output.resident == nullptr && !output.is_input &&
                      output.shape == shape &&
                      (!output.is_buffer() || (output.bytes() <= output.capacity &&
                                               std::ranges::none_of(ports_, is_read)));
  return direct ? output.data : Stage(tensor, shape);
}

void Bindings::Undo(const absl::Status& cause) {
  const bool device_is_sound =
      cause.ok() || HasCause(cause, Cause::kBadValue) || HasCause(cause, Cause::kInterrupted);
  for (const ResidentPort& port : std::exchange(in_flight_, {})) {
    if (port.use == ResidentTensor::Use::kRead || port.use == ResidentTensor::Use::kReplace)
      continue;
    ResidentTensor& resident = *by_tensor_[port.tensor]->resident;
    // A mirror still has what was there before.
    if (device_is_sound && !(port.mirrored && resident.IsOnCpu())) {
      resident.Commit(port.use, port.bytes).IgnoreError();  // Only a replacement can fail.
    } else {
      resident.Spoil(cause);
    }
  }
  for (Binding* const binding : staged_) binding->staged_shape.reset();
  staged_.clear();
}

absl::Status Bindings::Deliver(Binding& binding, Resizer resize) const {
  if (!binding.is_input && !binding.is_output) return absl::OkStatus();
  const std::span result(binding.staged.data(), binding.bytes());
  if (binding.variable != nullptr) {
    binding.variable->has_value = true;
  } else {
    ASSIGN_OR_RETURN(std::byte* const memory, resize(binding.tensor, binding.present_shape()));
    if (!binding.is_buffer()) binding.data = memory;
  }
  if (binding.resident != nullptr) return binding.resident->CopyFrom(result);
  if (binding.data == nullptr && !result.empty())
    return Invalid(TensorLabel(*subgraph_, binding.tensor), " has no memory");
  std::ranges::copy(result, binding.data);
  return absl::OkStatus();
}

absl::Status Bindings::Commit(absl::Status ran, Resizer resize) {
  for (const Binding* const binding : staged_) ran.Update(CheckCapacity(*binding));
  for (const ResidentPort& port : ran.ok() ? std::exchange(in_flight_, {}) : in_flight_.first(0)) {
    if (port.use == ResidentTensor::Use::kRead) continue;
    const Binding& binding = *by_tensor_[port.tensor];
    ran.Update(binding.resident->Commit(port.use, port.bytes, port.mirrored));
    if (port.in_range) binding.resident->VouchInRange();
    if (binding.variable != nullptr) binding.variable->has_value = true;
  }
  for (Binding* const binding : staged_) {
    if (ran.ok()) ran = Deliver(*binding, resize);
  }
  Undo(ran);
  return ran;
}

}  // namespace litegpu
