#ifndef LITEGPU_CL_BOUND_KERNEL_H_
#define LITEGPU_CL_BOUND_KERNEL_H_

#include <array>
#include <cstddef>
#include <vector>

#include "cl/api.h"

namespace litegpu::cl {

// One launch: a kernel of its own, with all arguments set.
struct BoundKernel {
  std::vector<Owned<cl_mem>> views;  // Its textures, and the sub-buffers under them.
  Owned<cl_kernel> kernel;
  std::array<size_t, 3> threads = {};
  std::array<size_t, 3> group = {};
};

}  // namespace litegpu::cl

#endif  // LITEGPU_CL_BOUND_KERNEL_H_
