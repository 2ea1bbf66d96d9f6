#include "delegate/partition/surroundings.h"

#include "delegate/host/tensors.h"

namespace litegpu {

HostTensor HostSurroundings::Input(int tensor) {
  if (variables_.Has(tensor)) return variables_.Input(tensor);
  const host::Tensor& source = context_.tensors[tensor];
  const bool known =
      phase_ == Phase::kRunning || source.allocation == host::Allocation::kPersistentReadOnly;
  return {host::ShapeOf(source), known ? source.data : nullptr};
}

absl::StatusOr<std::byte*> HostSurroundings::Output(int tensor, const Shape& shape) {
  if (variables_.Has(tensor)) return variables_.Output(tensor);
  const host::Tensor& output = context_.tensors[tensor];
  // The application's memory stays where it is, whatever the size.
  const bool fixed = output.allocation == host::Allocation::kCustom ||
                     output.allocation == host::Allocation::kNonCpu;
  if (fixed && output.data != nullptr && ElementCount(shape) > ElementCount(host::ShapeOf(output)))
    return Invalid("output tensor ", tensor, " has outgrown its buffer");
  RETURN_IF_ERROR(host::Resize(context_, tensor, shape));
  if (output.data == nullptr && ElementCount(shape) > 0 && Resident(tensor) == nullptr)
    return Invalid("output tensor ", tensor, " has no memory");
  return output.data;
}

ResidentTensor* HostSurroundings::Resident(int tensor) {
  if (variables_.Has(tensor)) return variables_.Resident(tensor);
  return bound_ != nullptr ? bound_->Resident(tensor) : nullptr;
}

std::optional<int> HostSurroundings::FirstSharerOf(int tensor) {
  if (variables_.Has(tensor))
    return Resident(tensor) != nullptr ? std::optional(tensor) : std::nullopt;
  return bound_ != nullptr ? bound_->FirstSharerOf(tensor) : std::nullopt;
}

absl::Status HostSurroundings::Resize(std::span<const Stage::Port> outputs) {
  for (const Stage::Port& port : outputs) {
    if (!variables_.Has(port.tensor))
      RETURN_IF_ERROR(host::Resize(context_, port.tensor, port.shape));
  }
  return absl::OkStatus();
}

}  // namespace litegpu
