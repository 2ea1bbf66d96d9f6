#ifndef LITEGPU_VULKAN_DESCRIPTORS_H_
#define LITEGPU_VULKAN_DESCRIPTORS_H_

#include <span>
#include <vector>

#include "vulkan/context.h"
#include "vulkan/launch_marks.h"

namespace litegpu::vulkan {

// A descriptor set for each launch, with the views of its textures and of its mark.
class Descriptors {
 public:
  static absl::StatusOr<Descriptors> Create(const ContextPtr& context,
                                            std::span<const Launch> launches,
                                            const LaunchMarks& marks);

  const VkDescriptorSet& set(size_t launch) const { return sets_[launch]; }

 private:
  absl::Status Allocate(const ContextPtr& context, std::span<const Launch> launches);
  absl::Status Write(const ContextPtr& context, const Launch& launch, const Range& mark,
                     VkDescriptorSet set);
  absl::Status WriteView(const ContextPtr& context, const Range& range, VkFormat format,
                         VkWriteDescriptorSet write);

  std::vector<Owned<VkBufferView>> views_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;
};

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_DESCRIPTORS_H_
