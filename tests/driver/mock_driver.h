#ifndef LITEGPU_TESTS_DRIVER_MOCK_DRIVER_H_
#define LITEGPU_TESTS_DRIVER_MOCK_DRIVER_H_

// Makes PoCL and lavapipe pose as other drivers, by standing between them and litegpu.
// mock_driver.cc takes the place of common/device/shared_library.cc.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "cl/api.h"
#include "vulkan/api.h"

namespace litegpu {

// At most one exists at a time. It affects the devices that are listed or opened meanwhile,
// which must go before it does.
class MockDriver {
 public:
  MockDriver();
  MockDriver(const MockDriver&) = delete;
  MockDriver& operator=(const MockDriver&) = delete;
  ~MockDriver();

  // Calls to the function `name` become `hook(real_function, arguments...)`.
  template <typename Function, typename Hook>
  void On(const std::string& name, Hook hook) {
    using Relay = Trampoline<Hook, Function>;
    Relay::hook.emplace(std::move(hook));
    installers_[name] = [](void* real) {
      Relay::real = reinterpret_cast<Function>(real);
      return reinterpret_cast<void*>(Relay::Call);
    };
  }

  // Gives the driver a function that it lacks.
  void Provide(const std::string& name, void* function) { provided_[name] = function; }

  // Makes an installed library seem to have the name `seeming`, and no other.
  void Rename(const std::string& library, const std::string& seeming) { names_[library] = seeming; }
  // The installed library that `name` seems to be; empty if none.
  std::string LibraryOf(const std::string& name) const;

  void* Replace(const std::string& name, void* real) const;

 private:
  template <typename Hook, typename Function>
  struct Trampoline;

  template <typename Hook, typename Result, typename... Arguments>
  struct Trampoline<Hook, Result (*)(Arguments...)> {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): On sets it.
    static Result Call(Arguments... arguments) { return (*hook)(real, arguments...); }
    static inline std::optional<Hook> hook;
    static inline Result (*real)(Arguments...) = nullptr;
  };

  std::map<std::string, std::function<void*(void*)>> installers_;
  std::map<std::string, void*> provided_;
  std::map<std::string, std::string> names_;
};

#define MOCK_VULKAN(mock, name, ...) (mock).On<PFN_##name>(#name, __VA_ARGS__)
#define MOCK_OPENCL(mock, name, ...) (mock).On<decltype(&::name)>(#name, __VA_ARGS__)

// Changes what a Vulkan device reports. `edit_chained` sees each struct of a query's chain.
struct VulkanDisguise {
  std::function<void(VkPhysicalDeviceProperties&)> edit = [](VkPhysicalDeviceProperties&) {};
  std::function<void(VkBaseOutStructure&)> edit_chained = [](VkBaseOutStructure&) {};
};
void Disguise(MockDriver& mock, const VulkanDisguise& disguise);

// Replaces the answers to some of clGetDeviceInfo's questions.
using OpenClDisguise = std::map<cl_device_info, std::string>;
void Disguise(MockDriver& mock, const OpenClDisguise& answers);

// A hook that only counts.
inline auto Counting(int& calls) {
  return [&calls](auto real, auto... arguments) {
    ++calls;
    return real(arguments...);
  };
}

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace litegpu

#endif  // LITEGPU_TESTS_DRIVER_MOCK_DRIVER_H_
