#include "cl/texture.h"

#include <memory>

#include "cl/queue.h"

namespace litegpu::cl {

namespace {

// PoCL's buffers on a CPU stay where they were mapped, so a second one can be made of the same
// memory. No specification says so, and on Rusticl they do not.
absl::StatusOr<Owned<cl_mem>> CreateAlias(const Context& context, const Range& range) {
  const Functions& api = context.api;
  cl_mem whole = BufferOf(range).memory.get();
  ASSIGN_OR_RETURN(const std::unique_ptr<Queue> queue, Queue::Open(context));
  cl_int code = CL_SUCCESS;
  void* bytes = api.clEnqueueMapBuffer(queue->get(), whole, CL_TRUE, CL_MAP_READ, range.offset,
                                       range.bytes, 0, nullptr, nullptr, &code);
  RETURN_IF_ERROR(Check(code, "clEnqueueMapBuffer"));
  RETURN_IF_ERROR(
      Check(api.clEnqueueUnmapMemObject(queue->get(), whole, bytes, 0, nullptr, nullptr),
            "clEnqueueUnmapMemObject"));
  RETURN_IF_ERROR(queue->Wait(Commands().timeout));
  return Create("clCreateBuffer", api.clCreateBuffer, api.clReleaseMemObject, context.handle.get(),
                CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, static_cast<size_t>(range.bytes), bytes);
}

}  // namespace

absl::StatusOr<Owned<cl_mem>> CreatePart(const Context& context, const Range& range) {
  if (context.device.info.quirks.no_images_of_sub_buffers) return CreateAlias(context, range);
  const cl_buffer_region region{static_cast<size_t>(range.offset),
                                static_cast<size_t>(range.bytes)};
  return Create("clCreateSubBuffer", context.api.clCreateSubBuffer, context.api.clReleaseMemObject,
                BufferOf(range).memory.get(), /*flags=*/0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

absl::StatusOr<Owned<cl_mem>> CreateTexture(const Context& context, cl_mem buffer, int64_t bytes,
                                            BindingKind kind) {
  const Functions& api = context.api;
  const cl_image_format format{
      CL_RGBA,
      static_cast<cl_channel_type>(kind == BindingKind::kHalfTexture ? CL_HALF_FLOAT : CL_FLOAT)};
  cl_image_desc shape{};
  shape.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
  shape.image_width = bytes / TexelBytes(kind);
  shape.buffer = buffer;
  return Create("clCreateImage", api.clCreateImage, api.clReleaseMemObject, context.handle.get(),
                CL_MEM_READ_ONLY, &format, &shape, nullptr);
}

}  // namespace litegpu::cl
