#ifndef LITEGPU_CL_BOUND_KERNEL_H_
#define LITEGPU_CL_BOUND_KERNEL_H_

#include <array>
#include <cstddef>
#include <vector>

#include "cl/api.h"
#include "common/device/device.h"

namespace litegpu::cl {

// One launch: a kernel of its own, with all arguments set.
struct BoundKernel {
  // Sets the last argument again, with Launch::MarkingGroup as its last number.
  absl::Status SetMarkingGroup(const Functions& api, int32_t group) {
    numbers.back() = static_cast<cl_uint>(group);
    return Check(api.clSetKernelArg(kernel.get(), numbers_index, numbers.size() * sizeof(cl_uint),
                                    numbers.data()),
                 "clSetKernelArg");
  }

  const Program* program = nullptr;
  std::vector<Owned<cl_mem>> views;  // Its textures and sub-buffers.
  Owned<cl_kernel> kernel;
  std::vector<cl_uint> numbers;
  cl_uint numbers_index = 0;
  std::array<size_t, 3> threads = {};
  std::array<size_t, 3> group = {};
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_BOUND_KERNEL_H_
