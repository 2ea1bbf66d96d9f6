#ifndef LITEGPU_CL_API_H_
#define LITEGPU_CL_API_H_

// The OpenCL 1.2 functions that litegpu calls, and owners for their objects.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <type_traits>

#include "common/base/status.h"

// clang-format off
#define LITEGPU_OPENCL_FUNCTIONS(F) \
  F(clBuildProgram) F(clCreateBuffer) F(clCreateCommandQueue) F(clCreateContext) \
  F(clCreateKernel) F(clCreateProgramWithBinary) F(clCreateProgramWithSource) \
  F(clEnqueueMapBuffer) F(clEnqueueMarkerWithWaitList) F(clEnqueueNDRangeKernel) \
  F(clEnqueueReadBuffer) F(clEnqueueUnmapMemObject) F(clEnqueueWriteBuffer) F(clFlush) \
  F(clGetDeviceIDs) F(clGetDeviceInfo) F(clGetEventInfo) F(clGetEventProfilingInfo) \
  F(clGetKernelWorkGroupInfo) F(clGetMemObjectInfo) F(clGetPlatformIDs) \
  F(clGetProgramBuildInfo) F(clGetProgramInfo) F(clReleaseCommandQueue) F(clReleaseContext) \
  F(clReleaseEvent) F(clReleaseKernel) F(clReleaseMemObject) F(clReleaseProgram) \
  F(clRetainContext) F(clRetainMemObject) F(clSetEventCallback) F(clSetKernelArg) \
  F(clCreateImage) F(clCreateSubBuffer) F(clEnqueueFillBuffer) F(clGetPlatformInfo) \
  F(clWaitForEvents)
// clang-format on

namespace litegpu::cl {

struct Functions {
  // From the first library that has a platform, or else the first that opens.
  static absl::StatusOr<Functions> Load();

#define LITEGPU_DECLARE(name) \
  decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  LITEGPU_OPENCL_FUNCTIONS(LITEGPU_DECLARE)
#undef LITEGPU_DECLARE
  // Finds an extension's function. May be null.
  decltype(&::clGetExtensionFunctionAddressForPlatform) find_extension = nullptr;
};

template <typename Handle>
struct Releaser {
  void operator()(Handle handle) const { release(handle); }
  cl_int (*release)(Handle) = nullptr;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Handle>>;

absl::Status Check(cl_int code, const char* call);
// Check gives ResourceExhausted also for a kernel that asks too much of the device.
bool IsOutOfMemory(const absl::Status& status);

// Calls a function whose last argument receives the error, and owns the result.
template <typename Handle, typename... Parameters, typename... Arguments>
absl::StatusOr<Owned<Handle>> Create(const char* call, Handle (*create)(Parameters...),
                                     cl_int (*release)(Handle), Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  Owned<Handle> owned(create(arguments..., &code), {release});
  RETURN_IF_ERROR(Check(code, call));
  return owned;
}

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_API_H_
