#ifndef LITEGPU_CL_STAGING_H_
#define LITEGPU_CL_STAGING_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "cl/context.h"

namespace litegpu::cl {

// The host's side of a recording's inputs and outputs. With unified memory, large ones are
// mapped from the end of one run to the start of the next. The others have a place in a staging
// buffer, with a copy to or from the device's.
class Staging {
 public:
  explicit Staging(const Functions& api) : api_(api) {}

  absl::Status Initialize(cl_context context, cl_command_queue queue, const Commands& commands);
  // Must be enqueued, and waited for, before this goes.
  void EnqueueEnd(cl_command_queue queue);
  // For when the device may write here at any later time.
  void Leak();

  std::byte* input(size_t index) const { return inputs_[index].host(); }
  std::byte* output(size_t index) const { return outputs_[index].host(); }

  absl::Status EnqueueBeforeLaunches(cl_command_queue queue);
  absl::Status EnqueueAfterLaunches(cl_command_queue queue);
  // Once a run has succeeded.
  void AfterRun();

 private:
  struct Transfer {
    std::byte* host() const { return mapped != nullptr ? mapped : staged; }
    cl_mem memory() const { return BufferOf(range).memory.get(); }
    // Fresh pages take no memory until they are touched.
    void RenewSpare();

    Range range;
    bool maps = false;
    bool copies = true;  // An input that was not mapped when this run began.
    std::byte* staged = nullptr;
    std::byte* mapped = nullptr;
    // Stands in for the mapping before the first run, and after a failed one.
    std::unique_ptr<std::byte[]> spare = nullptr;
  };

  absl::Status Map(cl_command_queue queue, cl_map_flags flags, Transfer& transfer) const;
  absl::Status Unmap(cl_command_queue queue, Transfer& transfer) const;

  const Functions& api_;
  Owned<cl_mem> buffer_;
  std::byte* staged_ = nullptr;
  std::vector<Transfer> inputs_;
  std::vector<Transfer> outputs_;
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_STAGING_H_
