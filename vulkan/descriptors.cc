#include "vulkan/descriptors.h"

#include <map>

#include "vulkan/buffer.h"
#include "vulkan/program.h"

namespace litegpu::vulkan {

absl::StatusOr<Descriptors> Descriptors::Create(const ContextPtr& context,
                                                std::span<const Launch> launches,
                                                const LaunchMarks& marks) {
  Descriptors descriptors;
  if (launches.empty()) return descriptors;
  RETURN_IF_ERROR(descriptors.Allocate(context, launches));
  for (size_t i = 0; i < launches.size(); ++i)
    RETURN_IF_ERROR(
        descriptors.Write(context, launches[i], marks.RangeOf(i), descriptors.sets_[i]));
  return descriptors;
}

absl::Status Descriptors::Allocate(const ContextPtr& context, std::span<const Launch> launches) {
  std::vector<VkDescriptorSetLayout> layouts;
  std::map<VkDescriptorType, uint32_t> counts;
  for (const Launch& launch : launches) {
    layouts.push_back(ProgramOf(launch).set_layout());
    for (const BindingKind kind : ProgramOf(launch).bindings()) ++counts[DescriptorTypeOf(kind)];
    ++counts[kMarkDescriptor];
  }
  std::vector<VkDescriptorPoolSize> sizes;
  sizes.reserve(counts.size());
  for (const auto& [type, count] : counts) sizes.push_back({type, count});
  const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = static_cast<uint32_t>(layouts.size()),
                                        .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                                        .pPoolSizes = sizes.data()};
  ASSIGN_OR_RETURN(pool_, LITEGPU_VULKAN_CREATE(context, DescriptorPool, pool));
  sets_.resize(layouts.size());
  const VkDescriptorSetAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = pool_.get(),
      .descriptorSetCount = pool.maxSets,
      .pSetLayouts = layouts.data()};
  return Check(
      context->api().vkAllocateDescriptorSets(context->device(), &allocation, sets_.data()),
      "vkAllocateDescriptorSets");
}

absl::Status Descriptors::Write(const ContextPtr& context, const Launch& launch, const Range& mark,
                                VkDescriptorSet set) {
  VkWriteDescriptorSet write{
      .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1};
  for (; write.dstBinding < launch.bindings.size(); ++write.dstBinding) {
    Range range = launch.bindings[write.dstBinding].range;
    const BindingKind kind = ProgramOf(launch).bindings()[write.dstBinding];
    write.descriptorType = DescriptorTypeOf(kind);
    if (kind == BindingKind::kBuffer) {
      const VkDescriptorBufferInfo buffer{BufferOf(range).handle(),
                                          static_cast<VkDeviceSize>(range.offset),
                                          static_cast<VkDeviceSize>(range.bytes)};
      write.pBufferInfo = &buffer;
      context->api().vkUpdateDescriptorSets(context->device(), 1, &write, 0, nullptr);
      write.pBufferInfo = nullptr;
    } else {
      range.bytes -= range.bytes % TexelBytes(kind);
      const VkFormat format = kind == BindingKind::kHalfTexture ? VK_FORMAT_R16G16B16A16_SFLOAT
                                                                : VK_FORMAT_R32G32B32A32_SFLOAT;
      RETURN_IF_ERROR(WriteView(context, range, format, write));
    }
  }
  write.descriptorType = kMarkDescriptor;
  return WriteView(context, mark, VK_FORMAT_R32_UINT, write);
}

absl::Status Descriptors::WriteView(const ContextPtr& context, const Range& range, VkFormat format,
                                    VkWriteDescriptorSet write) {
  const VkBufferViewCreateInfo view{.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                    .buffer = BufferOf(range).handle(),
                                    .format = format,
                                    .offset = static_cast<VkDeviceSize>(range.offset),
                                    .range = static_cast<VkDeviceSize>(range.bytes)};
  ASSIGN_OR_RETURN(views_.emplace_back(), LITEGPU_VULKAN_CREATE(context, BufferView, view));
  write.pTexelBufferView = &views_.back().get();
  context->api().vkUpdateDescriptorSets(context->device(), 1, &write, 0, nullptr);
  return absl::OkStatus();
}

}  // namespace litegpu::vulkan
