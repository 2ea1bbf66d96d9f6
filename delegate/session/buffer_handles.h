#ifndef LITEGPU_DELEGATE_SESSION_BUFFER_HANDLES_H_
#define LITEGPU_DELEGATE_SESSION_BUFFER_HANDLES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/partition/resident_tensor.h"
#include "delegate/host/abi.h"

namespace litegpu {

// An application's buffers on the device, by the handles that the host keeps in
// its tensors. Thread-safe.
class BufferHandles {
 public:
  // The device may be null.
  explicit BufferHandles(Home home) : home_(std::move(home)) {}

  // `native` is a cl_mem or a VkBuffer.
  absl::StatusOr<int> Import(void* native, int64_t bytes);
  void Free(int handle);

  // The tensor's buffer, until its handle is freed; an error if that is too small.
  absl::StatusOr<ResidentTensor*> Find(const host::Tensor& tensor);
  // Copies between a tensor's host memory and its buffer.
  absl::Status Copy(const host::Tensor& tensor, bool upload);

 private:
  struct Entry {
    void* native;
    std::shared_ptr<ResidentTensor> resident;
  };

  Home home_;
  std::mutex mutex_;
  std::map<int, Entry> entries_;
  int next_handle_ = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_SESSION_BUFFER_HANDLES_H_
