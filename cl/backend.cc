#include "cl/backend.h"

#include <utility>

#include "cl/context.h"
#include "cl/discovery.h"
#include "cl/program.h"
#include "cl/recording.h"

namespace litegpu::cl {

namespace {

class OpenClDevice : public Device {
 public:
  explicit OpenClDevice(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

  const DeviceInfo& info() const override { return context_->info; }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes,
                                                   std::span<const std::byte> contents) override {
    const Functions& api = context_->api;
    const cl_mem_flags flags =
        contents.empty() ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    void* data = contents.empty() ? nullptr : const_cast<std::byte*>(contents.data());
    ASSIGN_OR_RETURN(Owned<cl_mem> memory,
                     Create("clCreateBuffer", api.clCreateBuffer, api.clReleaseMemObject,
                            context_->handle.get(), flags, static_cast<size_t>(bytes), data));
    return std::make_unique<DeviceBuffer>(std::move(memory));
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
    return std::make_unique<DeviceBuffer>(Owned<cl_mem>(memory, {api.clReleaseMemObject}));
  }

  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource& source,
                                                   absl::string_view binary) override {
    absl::StatusOr<std::unique_ptr<Program>> program =
        DeviceProgram::Build(context_, source, binary);
    RETURN_IF_ERROR(AsRefusal(program.status()));
    return program;
  }

  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return cl::Record(context_, commands);
  }

 private:
  std::shared_ptr<const Context> context_;
};

}  // namespace

absl::StatusOr<std::vector<DeviceInfo>> ListDevices() {
  ASSIGN_OR_RETURN(const Functions api, Functions::Load());
  ASSIGN_OR_RETURN(const std::vector<FoundDevice> found, FindDevices(api));
  std::vector<DeviceInfo> devices;
  devices.reserve(found.size());
  for (const FoundDevice& device : found) devices.push_back(device.info);
  return devices;
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal) {
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->api, Functions::Load());
  const Functions& api = context->api;
  ASSIGN_OR_RETURN(const std::vector<FoundDevice> found, FindDevices(api));
  if (ordinal >= std::ssize(found)) return absl::UnavailableError("the OpenCL device is gone");
  context->device = found[ordinal].id;
  context->info = found[ordinal].info;
  ASSIGN_OR_RETURN(context->handle,
                   Create("clCreateContext", api.clCreateContext, api.clReleaseContext, nullptr, 1,
                          &context->device, nullptr, nullptr));
  return std::make_unique<OpenClDevice>(std::move(context));
}

absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(void* handle, void* device) {
  if (handle == nullptr || device == nullptr)
    return Invalid("the OpenCL context or device is null");
  auto context = std::make_shared<Context>();
  ASSIGN_OR_RETURN(context->api, Functions::Load());
  context->device = static_cast<cl_device_id>(device);
  ASSIGN_OR_RETURN(context->info, Inspect(context->api, context->device));
  RETURN_IF_ERROR(
      Check(context->api.clRetainContext(static_cast<cl_context>(handle)), "clRetainContext"));
  context->handle = {static_cast<cl_context>(handle), {context->api.clReleaseContext}};
  return std::make_unique<OpenClDevice>(std::move(context));
}

}  // namespace litegpu::cl
