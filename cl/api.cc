#include "cl/api.h"

#include <array>

#include "common/device/shared_library.h"

namespace litegpu::cl {

absl::StatusOr<Functions> Functions::Load() {
  // Android and vendors' images for Arm boards often have the driver alone, with no loader.
  static constexpr std::array kNames = {"libOpenCL.so.1", "libOpenCL.so",    "libmali.so.1",
                                        "libmali.so",     "libGLES_mali.so", "libPVROCL.so"};
  ASSIGN_OR_RETURN(void* const library, OpenAnyLibrary(kNames));
  Functions functions;
#define LITEGPU_LOAD(name)                                            \
  {                                                                   \
    ASSIGN_OR_RETURN(void* const symbol, FindSymbol(library, #name)); \
    functions.name = reinterpret_cast<decltype(&::name)>(symbol);     \
  }
  LITEGPU_OPENCL_FUNCTIONS(LITEGPU_LOAD)
#undef LITEGPU_LOAD
  functions.find_extension = reinterpret_cast<decltype(find_extension)>(
      FindSymbol(library, "clGetExtensionFunctionAddressForPlatform").value_or(nullptr));
  return functions;
}

absl::Status Check(cl_int code, const char* call) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY) {
    return absl::ResourceExhaustedError(absl::StrCat(call, " ran out of memory"));
  }
  if (code == CL_OUT_OF_RESOURCES)
    return absl::ResourceExhaustedError(absl::StrCat(call, " ran out of the device's resources"));
  return absl::InternalError(absl::StrCat(call, " failed with OpenCL error ", code));
}

}  // namespace litegpu::cl
