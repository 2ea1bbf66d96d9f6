#include "tests/driver/mock_driver.h"

#include <dlfcn.h>

#include "common/device/shared_library.h"

namespace litegpu {

namespace {

const MockDriver* current_mock = nullptr;

}  // namespace

absl::StatusOr<void*> OpenLibrary(const char* name) {
  const std::string real = current_mock != nullptr ? current_mock->LibraryOf(name) : name;
  void* library = real.empty() ? nullptr : dlopen(real.c_str(), RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return absl::NotFoundError(absl::StrCat(name, " is not installed"));
  return library;
}

absl::StatusOr<void*> FindSymbol(void* library, const char* name) {
  void* real = dlsym(library, name);
  return current_mock != nullptr ? current_mock->Replace(name, real) : real;
}

MockDriver::MockDriver() {
  current_mock = this;
  const auto replace = [this](PFN_vkVoidFunction real, const char* name) {
    return reinterpret_cast<PFN_vkVoidFunction>(Replace(name, reinterpret_cast<void*>(real)));
  };
  const auto find = [replace](auto real, auto handle, const char* name) {
    return replace(real(handle, name), name);
  };
  MOCK_VULKAN(*this, vkGetInstanceProcAddr, find);
  MOCK_VULKAN(*this, vkGetDeviceProcAddr, find);
}

MockDriver::~MockDriver() { current_mock = nullptr; }

std::string MockDriver::LibraryOf(const std::string& name) const {
  for (const auto& [library, seeming] : names_) {
    if (name == seeming) return library;
    if (library.starts_with(name)) return "";  // With or without its version.
  }
  return name;
}

void* MockDriver::Replace(const std::string& name, void* real) const {
  if (const auto provided = provided_.find(name); provided != provided_.end())
    return provided->second;
  const auto installer = installers_.find(name);
  return real != nullptr && installer != installers_.end() ? installer->second(real) : real;
}

void Disguise(MockDriver& mock, const VulkanDisguise& disguise) {
  MOCK_VULKAN(mock, vkGetPhysicalDeviceProperties,
              [disguise](auto real, auto device, VkPhysicalDeviceProperties* properties) {
                real(device, properties);
                disguise.edit(*properties);
              });
  MOCK_VULKAN(mock, vkGetPhysicalDeviceProperties2,
              [disguise](auto real, auto device, VkPhysicalDeviceProperties2* properties) {
                real(device, properties);
                auto* next = static_cast<VkBaseOutStructure*>(properties->pNext);
                for (; next != nullptr; next = next->pNext) disguise.edit_chained(*next);
              });
}

void Disguise(MockDriver& mock, const OpenClDisguise& answers) {
  MOCK_OPENCL(mock, clGetDeviceInfo,
              [answers](auto real, auto device, cl_device_info name, size_t room, void* value,
                        size_t* needed) -> cl_int {
                const auto answer = answers.find(name);
                if (answer == answers.end()) return real(device, name, room, value, needed);
                if (needed != nullptr) *needed = answer->second.size();
                if (value != nullptr) answer->second.copy(static_cast<char*>(value), room);
                return CL_SUCCESS;
              });
}

}  // namespace litegpu
