#include "vulkan/instance.h"

#include <algorithm>
#include <mutex>

#include "common/base/catching.h"
#include "common/device/shared_library.h"
#include "common/os/os.h"

namespace litegpu::vulkan {

namespace {

absl::StatusOr<PFN_vkGetInstanceProcAddr> OpenLoader() {
  ASSIGN_OR_RETURN(void* const library, OpenAnyLibrary(os::VulkanLibraries()));
  ASSIGN_OR_RETURN(void* const symbol, FindSymbol(library, "vkGetInstanceProcAddr"));
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(symbol);
}

std::vector<VkExtensionProperties> InstanceExtensions(PFN_vkGetInstanceProcAddr find) {
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      find(nullptr, "vkEnumerateInstanceExtensionProperties"));
  // In one call, since the loader opens every driver at each.
  std::vector<VkExtensionProperties> extensions(256);
  auto count = static_cast<uint32_t>(extensions.size());
  if (list == nullptr || list(nullptr, &count, extensions.data()) < VK_SUCCESS) return {};
  extensions.resize(count);
  return extensions;
}

VkBool32 NoteComplaint(VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                       const VkDebugUtilsMessengerCallbackDataEXT* data, void* complaints) {
  Catching([&] {
    auto& lines = *static_cast<std::vector<std::string>*>(complaints);
    if (std::ranges::count(lines, data->pMessage) == 0) lines.emplace_back(data->pMessage);
    return absl::OkStatus();
  }).IgnoreError();
  return VK_FALSE;
}

absl::StatusOr<VkInstance> CreateInstance(PFN_vkGetInstanceProcAddr find,
                                          std::vector<std::string>& complaints) {
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (create == nullptr) return absl::NotFoundError("the loader lacks vkCreateInstance");

  const std::vector<VkExtensionProperties> offered = InstanceExtensions(find);
  std::vector<const char*> extensions;
  const auto enable = [&](const char* name) {
    const bool found = std::ranges::any_of(offered, [&](const VkExtensionProperties& one) {
      return absl::string_view(one.extensionName) == name;
    });
    if (found) extensions.push_back(name);
    return found;
  };
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "litegpu",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_GENERAL_BIT_EXT,
      .pfnUserCallback = NoteComplaint,
      .pUserData = &complaints};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  if (enable(VK_EXT_DEBUG_UTILS_EXTENSION_NAME)) info.pNext = &messenger;
  // Without this the loader hides drivers that are layered on another API, such as MoltenVK.
  if (enable(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME))
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance handle = VK_NULL_HANDLE;
  RETURN_IF_ERROR(Check(create(&info, nullptr, &handle), "vkCreateInstance"));
  return handle;
}

}  // namespace

absl::StatusOr<Instance> Instance::Shared(std::vector<std::string>* complaints) {
  struct Created {
    std::mutex mutex;
    absl::StatusOr<VkInstance> handle;
    std::vector<std::string> complaints;
  };
  static Created& created = *new Created();
  ASSIGN_OR_RETURN(const PFN_vkGetInstanceProcAddr find, OpenLoader());
  const std::lock_guard lock(created.mutex);
  if (!created.handle.ok()) {
    created.complaints.clear();
    created.handle = CreateInstance(find, created.complaints);
  }
  if (complaints != nullptr) *complaints = created.complaints;
  Instance instance;
  ASSIGN_OR_RETURN(instance.handle_, created.handle);
  RETURN_IF_ERROR(instance.api_.Load(find, instance.handle_));
  return instance;
}

absl::StatusOr<Instance> Instance::Borrow(VkInstance handle) {
  ASSIGN_OR_RETURN(const PFN_vkGetInstanceProcAddr find, OpenLoader());
  Instance instance;
  instance.handle_ = handle;
  instance.borrowed_ = true;
  RETURN_IF_ERROR(instance.api_.Load(find, handle));
  return instance;
}

}  // namespace litegpu::vulkan
