#ifndef LITEGPU_VULKAN_STAGING_H_
#define LITEGPU_VULKAN_STAGING_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "vulkan/command_list.h"

namespace litegpu::vulkan {

// The host's side of a recording's inputs and outputs: the device's buffer itself where the
// host can use that, and else a place in a staging buffer, with a copy between the two.
class Staging {
 public:
  static absl::StatusOr<Staging> Create(const ContextPtr& context, const Commands& commands);

  std::byte* input(size_t index) const { return inputs_[index]; }
  const std::byte* output(size_t index) const { return outputs_[index]; }

  void RecordCopiesIn(const CommandList& list) const;
  void RecordCopiesOut(const CommandList& list) const;
  absl::Status BeforeRun() const { return buffer_->Flush(); }
  absl::Status AfterRun() const { return buffer_->Invalidate(); }

 private:
  std::vector<Range> copied_;  // The inputs that are staged, and then the outputs.
  size_t copied_inputs_ = 0;
  std::vector<int64_t> offsets_;
  std::unique_ptr<DeviceBuffer> buffer_;
  std::vector<std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_STAGING_H_
