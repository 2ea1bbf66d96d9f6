// Compiles SPIR-V modules on the first Vulkan device, and prints what its driver says of each.
//
// Each line of the input is `SUBGROUP_SIZE PATH`, where a size of 0 leaves the choice to the
// driver. Each answer is `#begin`, lines of `#stat NAME=VALUE`, `#code`, the machine code and
// `#end`. The first failure ends the program. It is C, to build for Arm with few packages.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define REQUIRE(call) Require(call, #call)

enum { kMostBindings = 64, kMostItems = 512, kMostWords = 1 << 22 };

static void Require(VkResult result, const char* call) {
  if (result >= VK_SUCCESS) return;
  printf("%.*s gives %d\n", (int)strcspn(call, " "), call, result);
  exit(1);
}

// Stands in for libdrm's. V3DV needs a kernel with "multisync", which its shim does not claim.
int drmIoctl(int file, unsigned long request, void* argument) {  // NOLINT(*-identifier-naming)
  struct V3dParameter {
    uint32_t name, padding;
    uint64_t value;
  }* parameter = argument;
  const uint32_t multisync = 11;
  if (getenv("V3D_SHIM") != NULL && request == _IOWR('d', 0x44, struct V3dParameter) &&
      parameter->name == multisync) {
    parameter->value = 1;
    return 0;
  }
  return ioctl(file, request, argument);
}

// With every feature on but robust access, which litegpu does not pay for.
static VkDevice OpenDevice(void) {
  const VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo wanted = {TYPE(INSTANCE_CREATE_INFO),
                                       .pApplicationInfo = &application};
  VkInstance instance;
  REQUIRE(vkCreateInstance(&wanted, NULL, &instance));
  VkPhysicalDevice gpu;
  uint32_t count = 1;
  REQUIRE(vkEnumeratePhysicalDevices(instance, &count, &gpu));
  if (count == 0) Require(VK_ERROR_INITIALIZATION_FAILED, "vkEnumeratePhysicalDevices");

  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR reports = {
      TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)};
  VkPhysicalDeviceVulkan13Features features13 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                                 .pNext = &reports};
  VkPhysicalDeviceVulkan12Features features12 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                                 .pNext = &features13};
  VkPhysicalDeviceVulkan11Features features11 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES),
                                                 .pNext = &features12};
  VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &features11};
  vkGetPhysicalDeviceFeatures2(gpu, &features);
  features.features.robustBufferAccess = VK_FALSE;
  features13.robustImageAccess = VK_FALSE;

  const char* extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {
      TYPE(DEVICE_CREATE_INFO),   .pNext = &features,
      .queueCreateInfoCount = 1,  .pQueueCreateInfos = &queue,
      .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
  VkDevice device;
  REQUIRE(vkCreateDevice(gpu, &info, NULL, &device));
  return device;
}

// A module's variables are storage buffers, but for the uniform constants, which are textures.
// Of those the last binding is the launch's mark, which is written.
static VkPipelineLayout LayoutOf(VkDevice device, const uint32_t* words, size_t count) {
  enum { kHeaderWords = 5, kOpVariable = 59, kOpDecorate = 71, kBinding = 33, kConstant = 0 };
  VkDescriptorSetLayoutBinding bindings[kMostBindings];
  uint32_t variables[kMostBindings];
  uint32_t found = 0;
  for (const uint32_t* op = words + kHeaderWords; op < words + count; op += *op >> 16) {
    if ((*op & 0xffff) == kOpDecorate && op[2] == kBinding && found < kMostBindings) {
      variables[found] = op[1];
      bindings[found++] = (VkDescriptorSetLayoutBinding){op[3], VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                                         1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    }
    for (uint32_t i = 0; (*op & 0xffff) == kOpVariable && i < found; ++i) {
      if (variables[i] == op[2] && op[3] == kConstant)
        bindings[i].descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
    }
  }
  // Several variables may be views of one binding.
  uint32_t distinct = 0;
  uint64_t seen = 0;
  for (uint32_t i = 0; i < found; ++i) {
    const uint64_t bit = 1ULL << bindings[i].binding;
    if ((seen & bit) == 0) bindings[distinct++] = bindings[i];
    seen |= bit;
  }
  for (uint32_t i = 0; i < distinct; ++i) {
    if (bindings[i].descriptorType == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER &&
        seen >> bindings[i].binding == 1)
      bindings[i].descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
  }
  const VkDescriptorSetLayoutCreateInfo set_info = {
      TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = distinct, .pBindings = bindings};
  VkDescriptorSetLayout set;
  REQUIRE(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));
  const VkPushConstantRange sizes = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 128};
  const VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                           .pSetLayouts = &set, .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &sizes};
  VkPipelineLayout layout;
  REQUIRE(vkCreatePipelineLayout(device, &info, NULL, &layout));
  return layout;
}

static VkPipeline Compile(VkDevice device, const char* path, uint32_t subgroup_size) {
  static uint32_t words[kMostWords];
  FILE* file = fopen(path, "rb");
  if (file == NULL) Require(VK_ERROR_UNKNOWN, "fopen");
  const size_t count = fread(words, sizeof(*words), kMostWords, file);
  fclose(file);
  const VkShaderModuleCreateInfo code = {TYPE(SHADER_MODULE_CREATE_INFO),
                                         .codeSize = count * sizeof(*words), .pCode = words};
  VkShaderModule module;
  REQUIRE(vkCreateShaderModule(device, &code, NULL, &module));
  VkComputePipelineCreateInfo info = {
      TYPE(COMPUTE_PIPELINE_CREATE_INFO),
      .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
               VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR,
      .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module, .pName = "main"},
      .layout = LayoutOf(device, words, count)};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
      TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
      .requiredSubgroupSize = subgroup_size};
  if (subgroup_size > 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    info.stage.pNext = &required;
  }
  VkPipeline pipeline;
  REQUIRE(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  vkDestroyShaderModule(device, module, NULL);
  return pipeline;
}

static void PrintStatistics(VkDevice device, const VkPipelineExecutableInfoKHR* executable) {
  static VkPipelineExecutableStatisticKHR items[kMostItems];
  uint32_t count = kMostItems;
  for (uint32_t i = 0; i < count; ++i)
    items[i] = (VkPipelineExecutableStatisticKHR){TYPE(PIPELINE_EXECUTABLE_STATISTIC_KHR)};
  REQUIRE(FUNCTION(vkGetPipelineExecutableStatisticsKHR)(device, executable, &count, items));
  for (uint32_t i = 0; i < count; ++i)
    printf("#stat %s=%llu\n", items[i].name, (unsigned long long)items[i].value.u64);
}

// The last of the driver's forms of the program is its machine code.
static void PrintCode(VkDevice device, const VkPipelineExecutableInfoKHR* executable) {
  static VkPipelineExecutableInternalRepresentationKHR forms[kMostItems];
  const PFN_vkGetPipelineExecutableInternalRepresentationsKHR get =
      FUNCTION(vkGetPipelineExecutableInternalRepresentationsKHR);
  uint32_t count = kMostItems;
  for (uint32_t i = 0; i < count; ++i) {
    forms[i] = (VkPipelineExecutableInternalRepresentationKHR){
        TYPE(PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR)};
  }
  REQUIRE(get(device, executable, &count, forms));
  if (count == 0) Require(VK_ERROR_UNKNOWN, "vkGetPipelineExecutableInternalRepresentationsKHR");
  char* text = forms[count - 1].pData = calloc(forms[count - 1].dataSize + 1, 1);
  REQUIRE(get(device, executable, &count, forms));
  printf("#code\n%s\n", text);
  free(text);
}

int main(void) {
  // Drivers write to the standard error, which must stay in order with this.
  setvbuf(stdout, NULL, _IOLBF, 0);
  VkDevice device = OpenDevice();
  for (char line[4096]; fgets(line, sizeof(line), stdin) != NULL;) {
    char* path = NULL;
    const uint32_t subgroup_size = strtoul(line, &path, 10);
    path[strcspn(path, "\n")] = '\0';
    puts("#begin");
    const VkPipelineExecutableInfoKHR executable = {
        TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = Compile(device, path + 1, subgroup_size)};
    PrintStatistics(device, &executable);
    PrintCode(device, &executable);
    puts("#end");
    vkDestroyPipeline(device, executable.pipeline, NULL);
  }
  return 0;
}
