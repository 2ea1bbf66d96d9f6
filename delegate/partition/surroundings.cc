#include "delegate/partition/surroundings.h"

#include "delegate/host/tensors.h"

namespace litegpu {

HostTensor HostSurroundings::Input(int tensor) {
  const host::Tensor& source = context_.tensors[tensor];
  const bool known =
      phase_ == Phase::kRunning || source.allocation == host::Allocation::kPersistentReadOnly;
  return {host::ShapeOf(source), known ? source.data : nullptr};
}

absl::StatusOr<std::byte*> HostSurroundings::Output(int tensor, const Shape& shape) {
  RETURN_IF_ERROR(host::Resize(context_, tensor, shape));
  std::byte* data = context_.tensors[tensor].data;
  if (data == nullptr && ElementCount(shape) > 0)
    return Invalid("output tensor ", tensor, " has no memory");
  return data;
}

std::shared_ptr<const Buffer> HostSurroundings::External(int tensor) {
  const host::Tensor& source = context_.tensors[tensor];
  if (handles_ == nullptr || !HasHandle(source, delegate_)) return nullptr;
  return handles_->Find(source).value_or(nullptr);
}

}  // namespace litegpu
