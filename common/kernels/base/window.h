#ifndef LITEGPU_COMMON_KERNELS_BASE_WINDOW_H_
#define LITEGPU_COMMON_KERNELS_BASE_WINDOW_H_

#include <array>

#include "common/codegen/kernel_writer.h"
#include "common/shape/window.h"

namespace litegpu {

// The endings of the names that kernels have for each spatial axis.
inline constexpr std::array kAxisSuffixes = {"_Z", "_Y", "_X"};

// Defines the sizes that parts/window.kernel reads, and includes it.
void DefineWindow(KernelWriter& kernel, const Window& window,
                  Specialize strides = Specialize::kAsChosen);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_WINDOW_H_
