#include "vulkan/command_list.h"

#include <algorithm>
#include <span>

#include "common/device/waiting.h"

namespace litegpu::vulkan {

namespace {

constexpr uint32_t kMark = 1;

}  // namespace

absl::StatusOr<CommandList> CommandList::Begin(const ContextPtr& context, size_t submissions) {
  CommandList list;
  list.context_ = context;
  ASSIGN_OR_RETURN(list.marks_, DeviceBuffer::Allocate(
                                    context, static_cast<int64_t>(submissions * sizeof(kMark)),
                                    DeviceBuffer::Place::kStaging));
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = context->physical().queue_family};
  ASSIGN_OR_RETURN(list.pool_, LITEGPU_VULKAN_CREATE(context, CommandPool, pool));
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  ASSIGN_OR_RETURN(list.fence_, LITEGPU_VULKAN_CREATE(context, Fence, fence));
  RETURN_IF_ERROR(list.BeginBuffer());
  return list;
}

absl::Status CommandList::BeginBuffer() {
  const DeviceFunctions& api = context_->api();
  const VkCommandBufferAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool_.get(),
      .commandBufferCount = 1};
  RETURN_IF_ERROR(
      Check(api.vkAllocateCommandBuffers(context_->device(), &allocation, &buffers_.emplace_back()),
            "vkAllocateCommandBuffers"));
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return Check(api.vkBeginCommandBuffer(current(), &begin), "vkBeginCommandBuffer");
}

void CommandList::Copy(VkBuffer from, int64_t from_offset, VkBuffer to, int64_t to_offset,
                       int64_t bytes) const {
  const VkBufferCopy region{static_cast<VkDeviceSize>(from_offset),
                            static_cast<VkDeviceSize>(to_offset), static_cast<VkDeviceSize>(bytes)};
  context_->api().vkCmdCopyBuffer(current(), from, to, 1, &region);
}

void CommandList::Barrier(Stage next) const {
  VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  if (next == Stage::kTransfer) {
    barrier.dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  } else if (next == Stage::kHost) {
    barrier.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
    stage = VK_PIPELINE_STAGE_HOST_BIT;
  }
  context_->api().vkCmdPipelineBarrier(
      current(), VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, stage, 0, 1,
      &barrier, 0, nullptr, 0, nullptr);
}

absl::Status CommandList::Cut() {
  RETURN_IF_ERROR(End());
  return BeginBuffer();
}

absl::Status CommandList::End() const {
  Barrier(Stage::kTransfer);
  context_->api().vkCmdFillBuffer(current(), marks_->handle(),
                                  (buffers_.size() - 1) * sizeof(kMark), sizeof(kMark), kMark);
  Barrier(Stage::kHost);
  return Check(context_->api().vkEndCommandBuffer(current()), "vkEndCommandBuffer");
}

absl::Status CommandList::Submit(size_t index) const {
  return context_->Submit(buffers_[index],
                          index + 1 == buffers_.size() ? fence_.get() : VK_NULL_HANDLE);
}

VkResult CommandList::Wait(std::chrono::milliseconds timeout) const {
  const DeviceFunctions& api = context_->api();
  VkResult state = VK_NOT_READY;
  const auto answered = [&] {
    state = api.vkGetFenceStatus(context_->device(), fence_.get());
    return state != VK_NOT_READY;
  };
  if (SpinUntil(context_->info(), answered)) return state;
  return api.vkWaitForFences(context_->device(), 1, &fence_.get(), VK_TRUE,
                             std::chrono::nanoseconds(timeout).count());
}

absl::Status CommandList::SubmitAndWait(std::chrono::milliseconds timeout) const {
  if (context_->abandoned()) return DeviceFailure("the device has stopped answering");
  const std::span marks(reinterpret_cast<uint32_t*>(marks_->mapped()), buffers_.size());
  std::ranges::fill(marks, 0);
  RETURN_IF_ERROR(marks_->Flush());
  RETURN_IF_ERROR(
      Check(context_->api().vkResetFences(context_->device(), 1, &fence_.get()), "vkResetFences"));
  RETURN_IF_ERROR(Submit(0));
  absl::Status status;
  for (size_t i = 1; i < buffers_.size() && status.ok(); ++i) status = Submit(i);
  VkResult waited = VK_NOT_READY;
  if (status.ok()) {
    waited = Wait(timeout);
    status = Check(waited, "vkWaitForFences");
  }
  // A lost device counts as idle; after any other failure, work may go on.
  if (!status.ok() && waited != VK_ERROR_DEVICE_LOST) context_->Abandon();
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(marks_->Invalidate());
  return CheckMarks(marks, kMark);
}

}  // namespace litegpu::vulkan
