#include "delegate/session/buffer_handles.h"

#include <cstring>
#include <utility>

#include "common/base/status.h"

namespace litegpu {

absl::StatusOr<int> BufferHandles::Import(void* native, int64_t bytes) {
  if (device_ == nullptr) return absl::FailedPreconditionError("the delegate has no device");
  if (native == nullptr || bytes <= 0) return Invalid("the buffer is null or empty");
  ASSIGN_OR_RETURN(std::shared_ptr<const Buffer> buffer, device_->Import(native));
  const std::lock_guard lock(mutex_);
  entries_[next_handle_] = {std::move(buffer), bytes};
  return next_handle_++;
}

void BufferHandles::Free(int handle) {
  const std::lock_guard lock(mutex_);
  entries_.erase(handle);
}

absl::StatusOr<std::shared_ptr<const Buffer>> BufferHandles::Find(const host::Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(tensor.buffer_handle);
  if (entry == entries_.end())
    return Invalid("buffer handle ", tensor.buffer_handle, " is not one of this delegate's");
  const int64_t needed = device_->info().BoundBytes(static_cast<int64_t>(tensor.bytes));
  if (entry->second.bytes < needed)
    return Invalid("buffer handle ", tensor.buffer_handle, " has ", entry->second.bytes,
                   " bytes, and its tensor needs ", needed, " with padding");
  return entry->second.buffer;
}

absl::Status BufferHandles::Copy(const host::Tensor& tensor, bool upload) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Buffer> buffer, Find(tensor));
  if (tensor.bytes == 0) return absl::OkStatus();
  if (tensor.data == nullptr) return Invalid("the tensor has no host memory");
  Commands commands;
  (upload ? commands.inputs
          : commands.outputs) = {{buffer.get(), 0, static_cast<int64_t>(tensor.bytes)}};
  ASSIGN_OR_RETURN(const std::unique_ptr<Recording> recording, device_->Record(commands));
  if (upload) std::memcpy(recording->Input(0), tensor.data, tensor.bytes);
  RETURN_IF_ERROR(recording->Run());
  if (!upload) std::memcpy(tensor.data, recording->Output(0), tensor.bytes);
  return absl::OkStatus();
}

}  // namespace litegpu
