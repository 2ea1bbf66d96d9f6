#include "delegate/session/buffer_handles.h"

#include <algorithm>
#include <span>
#include <utility>

#include "common/base/status.h"

namespace litegpu {

absl::StatusOr<int> BufferHandles::Import(void* native, int64_t bytes) {
  if (home_.device == nullptr) return absl::FailedPreconditionError("the delegate has no device");
  if (native == nullptr || bytes <= 0) return Invalid("the buffer is null or empty");
  const std::lock_guard lock(mutex_);
  // Handles of one buffer share a tensor, so that a call sees that they are the same.
  const auto same = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry.second.native == native && entry.second.resident->bytes() == bytes;
  });
  if (same != entries_.end()) {
    entries_[next_handle_] = same->second;
  } else {
    ASSIGN_OR_RETURN(std::shared_ptr<const Buffer> buffer, home_.device->Import(native));
    entries_[next_handle_] = {native,
                              std::make_shared<ResidentTensor>(bytes, home_, std::move(buffer))};
  }
  return next_handle_++;
}

void BufferHandles::Free(int handle) {
  const std::lock_guard lock(mutex_);
  entries_.erase(handle);
}

absl::StatusOr<ResidentTensor*> BufferHandles::Find(const host::Tensor& tensor) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(tensor.buffer_handle);
  if (entry == entries_.end())
    return Invalid("buffer handle ", tensor.buffer_handle, " is not one of this delegate's");
  const int64_t needed = home_.device->info().BoundBytes(static_cast<int64_t>(tensor.bytes));
  ResidentTensor* const resident = entry->second.resident.get();
  if (resident->bytes() < needed)
    return Invalid("buffer handle ", tensor.buffer_handle, " has ", resident->bytes(),
                   " bytes, and its tensor needs ", needed, " with padding");
  return resident;
}

absl::Status BufferHandles::Copy(const host::Tensor& tensor, bool upload) {
  ASSIGN_OR_RETURN(ResidentTensor* const resident, Find(tensor));
  if (tensor.bytes == 0) return absl::OkStatus();
  if (tensor.data == nullptr) return Invalid("the tensor has no host memory");
  const std::span memory(tensor.data, tensor.bytes);
  return upload ? resident->CopyFrom(memory) : resident->CopyTo(memory);
}

}  // namespace litegpu
