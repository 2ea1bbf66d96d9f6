#ifndef LITEGPU_COMMON_KERNELS_GENERAL_COMBINE_H_
#define LITEGPU_COMMON_KERNELS_GENERAL_COMBINE_H_

#include "common/codegen/kernel_writer.h"

namespace litegpu {

// The dialect's name for it, such as REDUCE_ADD.
const char* ReductionName(Combine combine);

// Defines COMBINE(type, a, b), BETTER(a, b) for positions, and identity(0, 0).
void DefineCombine(KernelWriter& kernel, Combine combine, Arithmetic type);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_GENERAL_COMBINE_H_
