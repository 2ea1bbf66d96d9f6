#include "cl/command_buffer.h"

namespace litegpu::cl {

std::optional<CommandBufferFunctions> CommandBufferFunctions::Load(const Functions& api,
                                                                   cl_platform_id platform) {
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(api.find_extension(platform, name));
    return function != nullptr;
  };
  CommandBufferFunctions functions;
  if (api.find_extension != nullptr && find(functions.create, "clCreateCommandBufferKHR") &&
      find(functions.add_kernel, "clCommandNDRangeKernelKHR") &&
      find(functions.finalize, "clFinalizeCommandBufferKHR") &&
      find(functions.enqueue, "clEnqueueCommandBufferKHR") &&
      find(functions.release, "clReleaseCommandBufferKHR"))
    return functions;
  return std::nullopt;
}

absl::StatusOr<Owned<CommandBuffer>> CommandBufferFunctions::Record(
    cl_command_queue queue, std::span<const BoundKernel> kernels) const {
  ASSIGN_OR_RETURN(Owned<CommandBuffer> buffer,
                   Create("clCreateCommandBufferKHR", create, release, 1, &queue, nullptr));
  // Early versions leave it open whether the queue's order holds inside a buffer.
  std::optional<cl_uint> previous;
  for (const BoundKernel& bound : kernels) {
    cl_uint point = 0;
    RETURN_IF_ERROR(Check(add_kernel(buffer.get(), nullptr, nullptr, bound.kernel.get(), 3, nullptr,
                                     bound.threads.data(), bound.group.data(), previous ? 1 : 0,
                                     previous ? &*previous : nullptr, &point, nullptr),
                          "clCommandNDRangeKernelKHR"));
    previous = point;
  }
  RETURN_IF_ERROR(Check(finalize(buffer.get()), "clFinalizeCommandBufferKHR"));
  return buffer;
}

}  // namespace litegpu::cl
