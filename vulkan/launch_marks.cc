#include "vulkan/launch_marks.h"

#include "common/device/waiting.h"

namespace litegpu::vulkan {

absl::StatusOr<LaunchMarks> LaunchMarks::Create(const ContextPtr& context,
                                                const Commands& commands) {
  const int64_t alignment = context->info().limits.alignment;
  LaunchMarks marks;
  marks.launches_ = commands.launches;
  marks.has_long_ = commands.HasLongLaunch();
  marks.stride_ = alignment / sizeof(uint32_t);
  // Drivers refuse empty buffers.
  ASSIGN_OR_RETURN(marks.buffer_,
                   DeviceBuffer::Allocate(context, (std::ssize(commands.launches) + 1) * alignment,
                                          DeviceBuffer::Place::kStaging));
  return marks;
}

Range LaunchMarks::RangeOf(size_t launch) const {
  return {buffer_.get(), static_cast<int64_t>(launch * stride_ * sizeof(uint32_t)),
          sizeof(uint32_t)};
}

std::span<uint32_t> LaunchMarks::words() const {
  return {reinterpret_cast<uint32_t*>(buffer_->mapped()), launches_.size() * stride_};
}

absl::Status LaunchMarks::Clear(bool all) const {
  if (!all && !has_long_) return absl::OkStatus();
  for (size_t i = 0; i < launches_.size(); ++i) {
    if (all || launches_[i].is_long) words()[i * stride_] = 0;
  }
  return buffer_->Flush();
}

absl::Status LaunchMarks::Check(bool all) const {
  if (!all && !has_long_) return absl::OkStatus();
  RETURN_IF_ERROR(buffer_->Invalidate());
  return CheckLaunchMarks(launches_, all, words(), stride_);
}

}  // namespace litegpu::vulkan
