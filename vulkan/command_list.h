#ifndef LITEGPU_VULKAN_COMMAND_LIST_H_
#define LITEGPU_VULKAN_COMMAND_LIST_H_

#include <chrono>
#include <memory>
#include <vector>

#include "vulkan/buffer.h"
#include "vulkan/context.h"

namespace litegpu::vulkan {

// Command buffers that are recorded once, and submitted in order any number of
// times.
class CommandList {
 public:
  enum class Stage { kTransfer, kCompute, kHost };

  // Starts recording the first command buffer; Cut starts each of the others.
  static absl::StatusOr<CommandList> Begin(const ContextPtr& context, size_t submissions);

  VkCommandBuffer current() const { return buffers_.back(); }
  void Copy(VkBuffer from, int64_t from_offset, VkBuffer to, int64_t to_offset,
            int64_t bytes) const;
  // Makes what follows in `next` wait for all that came before.
  void Barrier(Stage next) const;
  // Continues in a new submission.
  absl::Status Cut();
  // Ends the submission with its mark, and shows the host what it wrote.
  absl::Status End() const;

  // Fails unless every submission has left its mark.
  absl::Status SubmitAndWait(std::chrono::milliseconds timeout) const;

 private:
  absl::Status BeginBuffer();
  absl::Status Submit(size_t index) const;
  VkResult Wait(std::chrono::milliseconds timeout) const;

  ContextPtr context_;
  std::unique_ptr<DeviceBuffer> marks_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  std::vector<VkCommandBuffer> buffers_;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_COMMAND_LIST_H_
