// Takes the place of common/device/shared_library.cc in a copy of the library.
// Every driver function is wrapped, to fail chosen calls, drop work and count objects.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "cl/api.h"
#include "common/base/digest.h"
#include "common/device/shared_library.h"
#include "vulkan/api.h"

namespace litegpu {
namespace {

std::atomic<int64_t> calls = 0;
std::atomic<int64_t> failing_call = -1;
std::atomic<int64_t> objects = 0;
std::atomic<bool> hanging = false;
std::atomic<bool> interrupting = false;
// The submissions that are still to come before one is dropped.
std::atomic<int64_t> submissions_to_drop = -1;

// Numbers programs as they are first seen, so that a test can have one refused.
class Compiler {
 public:
  // Gives how many programs have been seen.
  int Refuse(int program) {
    const std::lock_guard lock(mutex_);
    refused_ = program;
    return static_cast<int>(seen_.size());
  }
  void RefuseAll(std::string function) {
    const std::lock_guard lock(mutex_);
    broken_function_ = std::move(function);
  }
  void Forget() {
    const std::lock_guard lock(mutex_);
    seen_.clear();
  }

  // A thread shows a program's code, and then asks for it to be compiled.
  void Show(absl::string_view code) {
    const std::lock_guard lock(mutex_);
    const Digest digest = DigestOf(code);
    if (std::ranges::count(seen_, digest) == 0) seen_.push_back(digest);
    refusing_ = std::ranges::find(seen_, digest) - seen_.begin() == refused_;
  }
  bool Refuses(absl::string_view function) {
    const std::lock_guard lock(mutex_);
    return std::exchange(refusing_, false) || function == broken_function_;
  }

 private:
  static inline thread_local bool refusing_ = false;
  std::mutex mutex_;
  std::vector<Digest> seen_;
  int refused_ = -1;
  std::string broken_function_;
};

Compiler compiler;

bool Mentions(absl::string_view name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words,
                             [&](const char* word) { return absl::StrContains(name, word); });
}

// Calls a driver's function, unless one of the overloads below has a fault to add to it.
template <typename Function, typename... Arguments>
auto Tamper(absl::string_view name, Function real, Arguments... arguments) {
  if constexpr (std::is_same_v<decltype(real(arguments...)), cl_int>) {
    if (name == "clFlush") --submissions_to_drop;
    if (name == "clBuildProgram" && compiler.Refuses(name)) return CL_BUILD_PROGRAM_FAILURE;
    if (Mentions(name, {"NDRangeKernel", "FillBuffer"}) && submissions_to_drop == 0)
      return CL_SUCCESS;
  } else if constexpr (std::is_same_v<Function, PFN_vkCreateComputePipelines>) {
    if (compiler.Refuses(name)) return VK_ERROR_UNKNOWN;
  }
  return real(arguments...);
}

cl_program Tamper(absl::string_view, decltype(&::clCreateProgramWithSource) real,
                  cl_context context, cl_uint count, const char** texts, const size_t* lengths,
                  cl_int* code) {
  compiler.Show(texts[0]);
  return real(context, count, texts, lengths, code);
}

VkResult Tamper(absl::string_view, PFN_vkCreateShaderModule real, VkDevice device,
                const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                VkShaderModule* module) {
  compiler.Show({reinterpret_cast<const char*>(info->pCode), info->codeSize});
  return real(device, info, allocator, module);
}

// As after a reset by a watchdog that does not tell, the fence is signalled all the same.
VkResult Tamper(absl::string_view, PFN_vkQueueSubmit real, VkQueue queue, uint32_t count,
                const VkSubmitInfo* submissions, VkFence fence) {
  std::vector<VkSubmitInfo> kept;
  std::copy_if(submissions, submissions + count, std::back_inserter(kept),
               [](const VkSubmitInfo&) { return submissions_to_drop-- != 0; });
  return real(queue, static_cast<uint32_t>(kept.size()), kept.data(), fence);
}

void* Wrap(absl::string_view name, void* real);

template <int kId, typename Function>
struct Hook;

template <int kId, typename Result, typename... Arguments>
struct Hook<kId, Result (*)(Arguments...)> {
  static inline Result (*real)(Arguments...) = nullptr;
  static inline const char* name = "";

  static Result Call(Arguments... arguments) {
    const auto last = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
    if (Mentions(name, {"Release", "Destroy", "vkFree"})) {
      --objects;
      return real(arguments...);
    }
    if constexpr (std::is_void_v<Result>) {
      real(arguments...);
    } else if constexpr (std::is_same_v<Result, PFN_vkVoidFunction>) {
      return reinterpret_cast<Result>(Wrap(last, reinterpret_cast<void*>(real(arguments...))));
    } else {
      if (Mentions(name, {"CreateComputePipelines", "QueueSubmit"}) && interrupting.exchange(false))
        std::raise(SIGINT);
      if (calls++ == failing_call) return Fail(last, arguments...);
      if constexpr (std::is_same_v<Result, VkResult>) {
        if (hanging && Mentions(name, {"WaitForFences"})) return VK_TIMEOUT;
      }
      const Result result = Tamper(name, real, arguments...);
      if constexpr (std::is_same_v<Result, VkResult>) {
        if (result < VK_SUCCESS) return result;
      }
      // The instance lasts as long as the process.
      if (Mentions(name, {"Create", "Retain", "AllocateMemory"}) && !Mentions(name, {"Instance"}))
        ++objects;
      if constexpr (std::is_same_v<decltype(last), cl_event* const>)
        objects += last != nullptr ? 1 : 0;
      return result;
    }
  }

  template <typename Last>
  static Result Fail([[maybe_unused]] Last last, [[maybe_unused]] Arguments... arguments) {
    if constexpr (std::is_same_v<Result, VkResult>) {
      // A lost device does no more work, so this one must finish first.
      if (Mentions(name, {"WaitForFences"})) real(arguments...);
      return Mentions(name, {"Wait", "Submit"}) ? VK_ERROR_DEVICE_LOST
                                                : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    } else if constexpr (std::is_pointer_v<Result>) {
      *last = CL_MEM_OBJECT_ALLOCATION_FAILURE;
      return nullptr;
    } else {
      return CL_OUT_OF_RESOURCES;
    }
  }

  static void* Install(const char* function_name, void* function) {
    name = function_name;
    real = reinterpret_cast<Result (*)(Arguments...)>(function);
    return reinterpret_cast<void*>(Call);
  }
};

void* Wrap(absl::string_view name, void* real) {
  // With no command buffers, every launch passes through here.
  if (real == nullptr || name == "clGetExtensionFunctionAddressForPlatform") return nullptr;
#define LITEGPU_HOOK(function, Type) \
  if (name == #function) return Hook<__COUNTER__, Type>::Install(#function, real);
#define LITEGPU_OPENCL_HOOK(function) LITEGPU_HOOK(function, decltype(&::function))
#define LITEGPU_VULKAN_HOOK(function) LITEGPU_HOOK(function, PFN_##function)
  LITEGPU_OPENCL_FUNCTIONS(LITEGPU_OPENCL_HOOK)
  LITEGPU_VULKAN_HOOK(vkGetInstanceProcAddr)
  LITEGPU_VULKAN_HOOK(vkCreateInstance)
  LITEGPU_VULKAN_INSTANCE_FUNCTIONS(LITEGPU_VULKAN_HOOK)
  LITEGPU_VULKAN_DEVICE_FUNCTIONS(LITEGPU_VULKAN_HOOK)
  return real;
}

}  // namespace

absl::StatusOr<void*> OpenLibrary(const char* name) {
  void* const library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return absl::NotFoundError(absl::StrCat(name, " is not installed"));
  return library;
}
absl::StatusOr<void*> FindSymbol(void* library, const char* name) {
  return Wrap(name, dlsym(library, name));
}

}  // namespace litegpu

extern "C" {

// Fails the call that is `index` from now, and tells how many were made before.
int64_t litegpu_test_fail_call(int64_t index) {
  litegpu::failing_call = index;
  return litegpu::calls.exchange(0);
}
int64_t litegpu_test_live_objects() { return litegpu::objects; }
void litegpu_test_hang(bool hang) { litegpu::hanging = hang; }
// Raises SIGINT within the next compile or submission.
void litegpu_test_interrupt_next_call() { litegpu::interrupting = true; }
// Silently drops the submission that is `index` from now.
void litegpu_test_drop_submission(int64_t index) { litegpu::submissions_to_drop = index; }
int litegpu_test_refuse_program(int program) { return litegpu::compiler.Refuse(program); }
void litegpu_test_forget_programs() { litegpu::compiler.Forget(); }
// `function` is clBuildProgram or vkCreateComputePipelines.
void litegpu_test_refuse_all(const char* function) { litegpu::compiler.RefuseAll(function); }

}  // extern "C"
