#ifndef LITEGPU_VULKAN_PROGRAM_H_
#define LITEGPU_VULKAN_PROGRAM_H_

#include <memory>
#include <string>
#include <vector>

#include "common/device/device.h"
#include "vulkan/context.h"

namespace litegpu::vulkan {

class DeviceProgram : public Program {
 public:
  static absl::StatusOr<std::unique_ptr<Program>> Build(const ContextPtr& context,
                                                        const ProgramSource& source,
                                                        absl::string_view binary);

  // The count of SPIR-V words, the words, then the driver's pipeline cache.
  absl::StatusOr<std::string> Binary() const override;

  const std::vector<BindingKind>& bindings() const { return bindings_; }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }
  VkPipeline pipeline() const { return pipeline_.get(); }

 private:
  absl::Status CreateLayouts(const ProgramSource& source);
  absl::Status CreatePipeline(const ProgramSource& source, absl::string_view cached);

  ContextPtr context_;
  std::vector<BindingKind> bindings_;
  std::vector<uint32_t> spirv_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  Owned<VkPipeline> pipeline_;
};

inline const DeviceProgram& ProgramOf(const Launch& launch) {
  return *static_cast<const DeviceProgram*>(launch.program);
}

// Of the binding after the program's own, which has the launch's mark.
inline constexpr VkDescriptorType kMarkDescriptor = VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;

inline VkDescriptorType DescriptorTypeOf(BindingKind kind) {
  return kind == BindingKind::kBuffer ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                                      : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
}

}  // namespace litegpu::vulkan

#endif  // LITEGPU_VULKAN_PROGRAM_H_
