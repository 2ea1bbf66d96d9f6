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

// OpenCL leaves it undefined to use a buffer together with a sub-buffer of it, or with an image of
// it, while one is written. Sub-buffers that do not overlap are defined.
bool DeviceProgram::NeedsSubBuffers(const Launch& launch, const Buffer* buffer) const {
  bool written = false;
  bool has_texture = false;
  for (size_t slot = 0; slot < bindings_.size(); ++slot) {
    if (launch.bindings[slot].range.buffer != buffer) continue;
    written |= launch.bindings[slot].written;
    has_texture |= bindings_[slot] != BindingKind::kBuffer;
  }
  return written && has_texture && !context_->device.info.quirks.no_images_of_sub_buffers;
}

absl::StatusOr<BoundKernel> DeviceProgram::Bind(const Launch& launch, cl_mem marks,
                                                size_t mark) const {
  const Functions& api = context_->api;
  BoundKernel bound{.program = this};
  ASSIGN_OR_RETURN(bound.kernel, Create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel,
                                        program_.get(), "run"));
  const auto set = [&](cl_mem memory) {
    return Check(api.clSetKernelArg(bound.kernel.get(), bound.numbers_index++, sizeof(cl_mem),
                                    static_cast<const void*>(&memory)),
                 "clSetKernelArg");
  };
  for (size_t slot = 0; slot < bindings_.size(); ++slot) {
    const Range& range = launch.bindings[slot].range;
    const bool texture = bindings_[slot] != BindingKind::kBuffer;
    // A buffer is mostly given whole, with an offset, but an image starts where its buffer does.
    const bool part = NeedsSubBuffers(launch, range.buffer) || (texture && range.offset != 0);
    cl_mem memory = BufferOf(range).memory.get();
    if (part) {
      ASSIGN_OR_RETURN(bound.views.emplace_back(), CreatePart(*context_, range));
      memory = bound.views.back().get();
    }
    if (texture) {
      ASSIGN_OR_RETURN(bound.views.emplace_back(),
                       CreateTexture(*context_, memory, range.bytes, bindings_[slot]));
      memory = bound.views.back().get();
    }
    RETURN_IF_ERROR(set(memory));
    bound.numbers.push_back(part ? 0 : static_cast<cl_uint>(range.offset));
  }
  RETURN_IF_ERROR(set(marks));
  bound.numbers.insert(bound.numbers.end(), launch.sizes.begin(), launch.sizes.end());
  bound.numbers.insert(bound.numbers.end(), {static_cast<cl_uint>(mark), 0});
  RETURN_IF_ERROR(bound.SetMarkingGroup(api, launch.MarkingGroup(launch.is_long)));
  for (size_t axis = 0; axis < bound.group.size(); ++axis) {
    bound.group[axis] = launch.group_size[axis];
    bound.threads[axis] = launch.groups[axis] * launch.group_size[axis];
  }
  return bound;
}

}  // namespace litegpu::cl
