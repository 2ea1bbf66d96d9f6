#include "vulkan/program.h"

#include <cstring>

#include "vulkan/spirv.h"

namespace litegpu::vulkan {

namespace {

SpirvOptions OptionsFor(const Context& context, const ProgramNeeds& needs) {
  SpirvOptions options{.float_modes = context.physical().extras.float_modes,
                       .unroll = context.info().quirks.unrolls_late};
  // Other kernels round their own halves as they pack them, which this mode would slow.
  if (!needs.half_arithmetic) options.float_modes.nearest_halves = false;
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> DeviceProgram::Build(const ContextPtr& context,
                                                              const ProgramSource& source,
                                                              absl::string_view binary) {
  auto program = std::make_unique<DeviceProgram>();
  program->context_ = context;
  program->bindings_ = source.bindings;
  if (binary.empty()) {
    ASSIGN_OR_RETURN(program->spirv_,
                     CompileToSpirv(source.text, OptionsFor(*context, source.needs)));
  } else {
    uint32_t words = 0;
    binary.copy(reinterpret_cast<char*>(&words), sizeof(words));
    if (words == 0 || binary.size() / sizeof(words) <= words)
      return absl::DataLossError("a cached program is cut short");
    program->spirv_.resize(words);
    std::memcpy(program->spirv_.data(), binary.data() + sizeof(words), words * sizeof(words));
    binary.remove_prefix((words + size_t{1}) * sizeof(words));
  }
  RETURN_IF_ERROR(program->CreateLayouts(source));
  RETURN_IF_ERROR(program->CreatePipeline(source, binary));
  return program;
}

absl::Status DeviceProgram::CreateLayouts(const ProgramSource& source) {
  std::vector<VkDescriptorSetLayoutBinding> bindings(source.bindings.size());
  for (uint32_t i = 0; i < bindings.size(); ++i)
    bindings[i] = {i, DescriptorTypeOf(bindings_[i]), 1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  bindings.push_back({static_cast<uint32_t>(bindings.size()), kMarkDescriptor, 1,
                      VK_SHADER_STAGE_COMPUTE_BIT, nullptr});
  const VkDescriptorSetLayoutCreateInfo set{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  ASSIGN_OR_RETURN(set_layout_, LITEGPU_VULKAN_CREATE(context_, DescriptorSetLayout, set));

  const VkPushConstantRange sizes{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                  static_cast<uint32_t>((source.sizes + 1) * sizeof(int32_t))};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &set_layout_.get(),
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &sizes};
  ASSIGN_OR_RETURN(layout_, LITEGPU_VULKAN_CREATE(context_, PipelineLayout, layout));
  return absl::OkStatus();
}

absl::Status DeviceProgram::CreatePipeline(const ProgramSource& source, absl::string_view cached) {
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = cached.size(),
                                        .pInitialData = cached.data()};
  ASSIGN_OR_RETURN(cache_, LITEGPU_VULKAN_CREATE(context_, PipelineCache, cache));
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = spirv_.size() * sizeof(uint32_t),
                                      .pCode = spirv_.data()};
  ASSIGN_OR_RETURN(const Owned<VkShaderModule> shader,
                   LITEGPU_VULKAN_CREATE(context_, ShaderModule, code));

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = layout()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(context_->info().features.subgroup_size)};
  if (source.needs.full_subgroups || source.needs.matrices) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    // Intel's drivers otherwise choose a size for each kernel.
    if (source.group_threads <= context_->physical().extras.most_threads_in_sized_subgroups)
      info.stage.pNext = &subgroups;
  }
  const DeviceFunctions& api = context_->api();
  VkPipeline pipeline = VK_NULL_HANDLE;
  RETURN_IF_ERROR(Check(
      api.vkCreateComputePipelines(context_->device(), cache_.get(), 1, &info, nullptr, &pipeline),
      "vkCreateComputePipelines"));
  pipeline_ = {context_, pipeline, api.vkDestroyPipeline};
  return absl::OkStatus();
}

absl::StatusOr<std::string> DeviceProgram::Binary() const {
  const DeviceFunctions& api = context_->api();
  size_t size = 0;
  RETURN_IF_ERROR(
      Check(api.vkGetPipelineCacheData(context_->device(), cache_.get(), &size, nullptr),
            "vkGetPipelineCacheData"));
  std::string cached(size, '\0');
  RETURN_IF_ERROR(
      Check(api.vkGetPipelineCacheData(context_->device(), cache_.get(), &size, cached.data()),
            "vkGetPipelineCacheData"));
  cached.resize(size);
  const auto words = static_cast<uint32_t>(spirv_.size());
  return absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(&words), sizeof(words)),
      absl::string_view(reinterpret_cast<const char*>(spirv_.data()), words * sizeof(words)),
      cached);
}

}  // namespace litegpu::vulkan
