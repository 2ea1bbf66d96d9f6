#include "cl/program.h"

#include <string>
#include <vector>

#include "cl/texture.h"

namespace litegpu::cl {

namespace {

absl::StatusOr<Owned<cl_program>> CreateProgram(const Context& context, const ProgramSource& source,
                                                absl::string_view binary) {
  const Functions& api = context.api;
  if (binary.empty()) {
    const char* text = source.text.c_str();
    return Create("clCreateProgramWithSource", api.clCreateProgramWithSource, api.clReleaseProgram,
                  context.handle.get(), 1, &text, nullptr);
  }
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return Create("clCreateProgramWithBinary", api.clCreateProgramWithBinary, api.clReleaseProgram,
                context.handle.get(), 1, &context.device.id, &size, &bytes, nullptr);
}

std::string BuildLog(const Context& context, cl_program program) {
  size_t size = 0;
  context.api.clGetProgramBuildInfo(program, context.device.id, CL_PROGRAM_BUILD_LOG, 0, nullptr,
                                    &size);
  std::string log(size, '\0');
  context.api.clGetProgramBuildInfo(program, context.device.id, CL_PROGRAM_BUILD_LOG, size,
                                    log.data(), nullptr);
  return log.substr(0, log.find('\0'));
}

// A kernel with many registers may allow smaller groups than the device does.
absl::Status CheckGroupFits(const Context& context, cl_program program, int64_t threads) {
  const Functions& api = context.api;
  ASSIGN_OR_RETURN(const Owned<cl_kernel> kernel, Create("clCreateKernel", api.clCreateKernel,
                                                         api.clReleaseKernel, program, "run"));
  size_t most = 0;
  RETURN_IF_ERROR(
      Check(api.clGetKernelWorkGroupInfo(kernel.get(), context.device.id, CL_KERNEL_WORK_GROUP_SIZE,
                                         sizeof(most), &most, nullptr),
            "clGetKernelWorkGroupInfo"));
  if (std::cmp_less_equal(threads, most)) return absl::OkStatus();
  return Unsupported("a kernel needs groups of ", threads, " threads, and the device allows it ",
                     most);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> DeviceProgram::Build(
    std::shared_ptr<const Context> context, const ProgramSource& source, absl::string_view binary) {
  ASSIGN_OR_RETURN(Owned<cl_program> program, CreateProgram(*context, source, binary));
  const bool newer = source.needs.integer_dot || source.needs.subgroup_arithmetic;
  const std::string options = absl::StrCat("-w ", newer ? context->device.newest_language : "");
  const absl::Status built =
      Check(context->api.clBuildProgram(program.get(), 1, &context->device.id, options.c_str(),
                                        nullptr, nullptr),
            "clBuildProgram");
  if (!built.ok())
    return absl::Status(built.code(),
                        absl::StrCat(built.message(), " ", BuildLog(*context, program.get())));
  RETURN_IF_ERROR(CheckGroupFits(*context, program.get(), source.group_threads));
  return std::make_unique<DeviceProgram>(std::move(context), std::move(program), source.bindings);
}

absl::StatusOr<std::string> DeviceProgram::Binary() const {
  const Functions& api = context_->api;
  size_t size = 0;
  RETURN_IF_ERROR(Check(
      api.clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
      "clGetProgramInfo"));
  std::string binary(size, '\0');
  char* data = binary.data();
  RETURN_IF_ERROR(Check(api.clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof(data),
                                             static_cast<void*>(&data), nullptr),
                        "clGetProgramInfo"));
  return binary;
}

absl::StatusOr<BoundKernel> DeviceProgram::Bind(const Launch& launch) const {
  const Functions& api = context_->api;
  BoundKernel bound;
  ASSIGN_OR_RETURN(bound.kernel, Create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel,
                                        program_.get(), "run"));
  cl_uint index = 0;
  const auto set = [&](size_t size, const void* value) {
    return Check(api.clSetKernelArg(bound.kernel.get(), index++, size, value), "clSetKernelArg");
  };
  // Offsets, because sub-buffers that overlap are undefined to write.
  std::vector<cl_uint> numbers;
  for (size_t slot = 0; slot < bindings_.size(); ++slot) {
    const Range& range = launch.bindings[slot].range;
    cl_mem memory = BufferOf(range).memory.get();
    if (bindings_[slot] != BindingKind::kBuffer) {
      ASSIGN_OR_RETURN(memory, CreateTexture(*context_, range, bindings_[slot], bound.views));
    }
    RETURN_IF_ERROR(set(sizeof(cl_mem), static_cast<const void*>(&memory)));
    numbers.push_back(static_cast<cl_uint>(range.offset));
  }
  numbers.insert(numbers.end(), launch.sizes.begin(), launch.sizes.end());
  RETURN_IF_ERROR(set(numbers.size() * sizeof(cl_uint), numbers.data()));
  for (size_t axis = 0; axis < bound.group.size(); ++axis) {
    bound.group[axis] = launch.group_size[axis];
    bound.threads[axis] = launch.groups[axis] * launch.group_size[axis];
  }
  return bound;
}

}  // namespace litegpu::cl
