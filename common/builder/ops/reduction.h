#ifndef LITEGPU_COMMON_BUILDER_OPS_REDUCTION_H_
#define LITEGPU_COMMON_BUILDER_OPS_REDUCTION_H_

// Tensor functions that combine elements along axes.

#include "common/builder/builder.h"

namespace litegpu {

// Keeps the reduced axes, with size 1. Axes may be negative or repeat.
Tensor ReduceAxes(const Tensor& x, Combine combine, const Dims& axes);
Tensor Mean(const Tensor& x, const Dims& axes);

// Along the last axis.
Tensor NormalizeRows(const Tensor& x, Norm norm, float parameter);
Tensor TopPositions(const Tensor& x, int64_t k);

Tensor RunningSum(const Tensor& x, int axis, bool exclusive);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_REDUCTION_H_
