#ifndef LITEGPU_CL_COMMAND_BUFFER_H_
#define LITEGPU_CL_COMMAND_BUFFER_H_

// cl_khr_command_buffer, which replays many launches in one call. The extension is provisional
// and headers differ on it, so the five functions, which versions 0.9.0 to 0.9.8 share, are
// declared here.

#include <optional>
#include <span>

#include "cl/api.h"
#include "cl/bound_kernel.h"

namespace litegpu::cl {

using CommandBuffer = struct OpaqueCommandBuffer*;

struct CommandBufferFunctions {
  static std::optional<CommandBufferFunctions> Load(const Functions& api, cl_platform_id platform);

  // The kernels in order, for `queue`.
  absl::StatusOr<Owned<CommandBuffer>> Record(cl_command_queue queue,
                                              std::span<const BoundKernel> kernels) const;

  CommandBuffer (*create)(cl_uint queue_count, const cl_command_queue* queues,
                          const cl_ulong* properties, cl_int* error) = nullptr;
  cl_int (*add_kernel)(CommandBuffer, cl_command_queue, const cl_ulong* properties, cl_kernel,
                       cl_uint axes, const size_t* offset, const size_t* threads,
                       const size_t* group, cl_uint wait_count, const cl_uint* waits,
                       cl_uint* sync_point, void* mutable_handle) = nullptr;
  cl_int (*finalize)(CommandBuffer) = nullptr;
  cl_int (*enqueue)(cl_uint queue_count, cl_command_queue* queues, CommandBuffer,
                    cl_uint wait_count, const cl_event* waits, cl_event* event) = nullptr;
  cl_int (*release)(CommandBuffer) = nullptr;
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_COMMAND_BUFFER_H_
