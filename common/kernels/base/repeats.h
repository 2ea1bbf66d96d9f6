#ifndef LITEGPU_COMMON_KERNELS_BASE_REPEATS_H_
#define LITEGPU_COMMON_KERNELS_BASE_REPEATS_H_

#include <cstddef>

#include "common/kernels/base/launcher.h"

namespace litegpu {

// For the dispatches from `first` on, which prepare only `scratch` for an op. Gives the value to
// read: that of an earlier op which prepared the same from the same tensors, in which case the new
// dispatch is dropped, or else `scratch`.
ValueId SharePrepared(Launcher& launcher, size_t first, ValueId scratch);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_BASE_REPEATS_H_
