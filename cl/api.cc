#include "cl/api.h"

#include <mutex>

#include "absl/strings/match.h"
#include "common/device/shared_library.h"
#include "common/os/os.h"

namespace litegpu::cl {

namespace {

constexpr absl::string_view kOutOfMemory = " ran out of memory";

template <typename Function>
Function FindOrNull(void* library, const char* name) {
  return reinterpret_cast<Function>(FindSymbol(library, name).value_or(nullptr));
}

absl::StatusOr<Functions> LoadFrom(const char* name) {
  ASSIGN_OR_RETURN(void* const library, OpenLibrary(name));
  // Google's libraries for Pixel phones and cars must be turned on, and then hand out the
  // functions.
  if (const auto enable = FindOrNull<void (*)()>(library, "enableOpenCL")) enable();
  const auto hand_out = FindOrNull<void* (*)(const char*)>(library, "loadOpenCLPointer");
  const auto find = [&]<typename Function>(Function& function, const char* symbol) {
    function = hand_out != nullptr ? reinterpret_cast<Function>(hand_out(symbol))
                                   : FindOrNull<Function>(library, symbol);
    return function != nullptr;
  };
  Functions functions;
#define LITEGPU_LOAD(function)              \
  if (!find(functions.function, #function)) \
    return absl::FailedPreconditionError(absl::StrCat(name, " lacks " #function));
  LITEGPU_OPENCL_FUNCTIONS(LITEGPU_LOAD)
#undef LITEGPU_LOAD
  find(functions.find_extension, "clGetExtensionFunctionAddressForPlatform");
  return functions;
}

}  // namespace

absl::StatusOr<Functions> Functions::Load() {
  const std::span<const char* const> names = os::OpenClLibraries();
  // Drivers set themselves up in their first call, and not all do it safely.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  // What tells the user most: a loader with no driver, a broken library, or a missing one.
  const auto rank = [](const absl::StatusOr<Functions>& one) {
    return one.ok() ? 2 : absl::IsNotFound(one.status()) ? 0 : 1;
  };
  absl::StatusOr<Functions> best;
  for (const char* name : names) {
    absl::StatusOr<Functions> loaded = LoadFrom(name);
    cl_uint platforms = 0;
    if (loaded.ok() && loaded->clGetPlatformIDs(0, nullptr, &platforms) == CL_SUCCESS &&
        platforms > 0)
      return loaded;
    if (name == names.front() || rank(loaded) > rank(best)) best = loaded;
  }
  return best;
}

absl::Status Check(cl_int code, const char* call) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY) {
    return absl::ResourceExhaustedError(absl::StrCat(call, kOutOfMemory));
  }
  if (code == CL_OUT_OF_RESOURCES)
    return absl::ResourceExhaustedError(absl::StrCat(call, " ran out of the device's resources"));
  return absl::InternalError(absl::StrCat(call, " failed with OpenCL error ", code));
}

bool IsOutOfMemory(const absl::Status& status) {
  return absl::EndsWith(status.message(), kOutOfMemory);
}

}  // namespace litegpu::cl
