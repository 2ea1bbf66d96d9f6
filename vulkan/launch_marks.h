#ifndef LITEGPU_VULKAN_LAUNCH_MARKS_H_
#define LITEGPU_VULKAN_LAUNCH_MARKS_H_

#include <memory>
#include <span>

#include "vulkan/buffer.h"

namespace litegpu::vulkan {

// The word in which each launch that is checked tells that it has ended. They are in the host's
// memory, which the other launches never touch. `all` says that short launches are checked too.
class LaunchMarks {
 public:
  // `commands` must outlive it.
  static absl::StatusOr<LaunchMarks> Create(const ContextPtr& context, const Commands& commands);

  Range RangeOf(size_t launch) const;
  absl::Status Clear(bool all) const;
  absl::Status Check(bool all) const;

 private:
  std::span<uint32_t> words() const;

  std::span<const Launch> launches_;
  bool has_long_ = false;
  size_t stride_ = 0;  // In words.
  std::unique_ptr<DeviceBuffer> buffer_;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_LAUNCH_MARKS_H_
