#include "cl/backend.h"

#include <algorithm>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "cl/context.h"
#include "cl/discovery.h"
#include "cl/program.h"
#include "cl/queue.h"
#include "cl/recording.h"
#include "common/os/os.h"

namespace litegpu::cl {

namespace {

class OpenClDevice : public Device {
 public:
  explicit OpenClDevice(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  const DeviceInfo& info() const override { return context_->device.info; }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes,
                                                   const Contents& contents) override {
    const Functions& api = context_->api;
    const bool mappable = !contents && info().unified_memory;
    cl_mem_flags flags = contents ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    if (mappable) flags |= CL_MEM_ALLOC_HOST_PTR;
    ASSIGN_OR_RETURN(Owned<cl_mem> memory,
                     Create("clCreateBuffer", api.clCreateBuffer, api.clReleaseMemObject,
                            context_->handle.get(), flags, static_cast<size_t>(bytes), nullptr));
    if (contents) RETURN_IF_ERROR(Upload(contents, bytes, memory.get()));
    return std::make_unique<DeviceBuffer>(std::move(memory), mappable);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Import(void* native) override {
    const Functions& api = context_->api;
    auto* const memory = static_cast<cl_mem>(native);
    cl_context owner = nullptr;
    RETURN_IF_ERROR(Check(api.clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof(cl_context),
                                                 static_cast<void*>(&owner), nullptr),
                          "clGetMemObjectInfo"));
    if (owner != context_->handle.get())
      return Invalid("the buffer is not of the delegate's OpenCL context");
    RETURN_IF_ERROR(Check(api.clRetainMemObject(memory), "clRetainMemObject"));
    return std::make_unique<DeviceBuffer>(Owned<cl_mem>(memory, {api.clReleaseMemObject}),
                                          /*maps_in_place=*/false);
  }

  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource& source,
                                                   absl::string_view binary) override {
    RETURN_IF_ERROR(AsRefusal(CheckNeeds(source, info().features)));
    absl::StatusOr<std::unique_ptr<Program>> program =
        DeviceProgram::Build(context_, source, binary);
    RETURN_IF_ERROR(AsRefusal(program.status()));
    return program;
  }

  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return cl::Record(context_, commands);
  }

 private:
  // A CPU streams through weights about an eighth faster from huge pages. It is only a hint.
  void AskForHugePages(Queue& queue, cl_mem memory, int64_t bytes) const {
    constexpr size_t kHugePage = 2 << 20;
    auto room = static_cast<size_t>(bytes);
    if (room < 2 * kHugePage) return;
    const Functions& api = context_->api;
    void* const mapped = api.clEnqueueMapBuffer(queue.get(), memory, CL_TRUE, CL_MAP_READ, 0, room,
                                                0, nullptr, nullptr, nullptr);
    if (mapped == nullptr) return;
    void* first = mapped;
    if (std::align(kHugePage, kHugePage, first, room) != nullptr)
      os::PreferHugePages({static_cast<std::byte*>(first), room / kHugePage * kHugePage});
    api.clEnqueueUnmapMemObject(queue.get(), memory, mapped, 0, nullptr, nullptr);
  }

  absl::Status Upload(const Contents& contents, int64_t bytes, cl_mem memory) const {
    ASSIGN_OR_RETURN(const std::unique_ptr<Queue> queue, Queue::Open(*context_));
    if (info().traits.uses_host_cores) AskForHugePages(*queue, memory, bytes);
    auto part = std::make_unique<std::vector<std::byte>>();
    for (int64_t offset = 0; offset < bytes; offset += kContentsPartBytes) {
      part->resize(std::min(kContentsPartBytes, bytes - offset));
      contents(offset, *part);
      RETURN_IF_ERROR(
          Check(context_->api.clEnqueueWriteBuffer(queue->get(), memory, CL_FALSE, offset,
                                                   part->size(), part->data(), 0, nullptr, nullptr),
                "clEnqueueWriteBuffer"));
      if (absl::Status written = queue->Wait(Commands().timeout); !written.ok()) {
        std::ignore = part.release();  // The driver may yet read it.
        return written;
      }
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const Context> context_;
};

}  // namespace

DeviceList ListDevices() {
  const absl::StatusOr<Functions> api = Functions::Load();
  if (!api.ok()) return {.problems = {std::string(api.status().message())}};
  const absl::StatusOr<Discovery> found = FindDevices(*api);
  return ListOf(found, BrokenDrivers());
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal) {
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->api, Functions::Load());
  const Functions& api = context->api;
  ASSIGN_OR_RETURN(const Discovery found, FindDevices(api));
  if (ordinal >= std::ssize(found.devices))
    return absl::UnavailableError("the OpenCL device is gone");
  context->device = found.devices[ordinal];
  ASSIGN_OR_RETURN(context->handle,
                   Create("clCreateContext", api.clCreateContext, api.clReleaseContext, nullptr, 1,
                          &context->device.id, nullptr, nullptr));
  return std::make_unique<OpenClDevice>(std::move(context));
}

absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(void* handle, void* device) {
  if (handle == nullptr || device == nullptr)
    return Invalid("the OpenCL context or device is null");
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->api, Functions::Load());
  ASSIGN_OR_RETURN(context->device, Inspect(context->api, static_cast<cl_device_id>(device)));
  RETURN_IF_ERROR(
      Check(context->api.clRetainContext(static_cast<cl_context>(handle)), "clRetainContext"));
  context->handle = {static_cast<cl_context>(handle), {context->api.clReleaseContext}};
  return std::make_unique<OpenClDevice>(std::move(context));
}

}  // namespace litegpu::cl
