#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_FAINT_WEIGHTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_FAINT_WEIGHTS_H_

#include <optional>

#include "common/device/device_info.h"
#include "common/graph/graph.h"

namespace litegpu {

// For a product of a float16 tensor and weights that float16 cannot hold as they are: the same
// product with each column of weights scaled by a power of two, which its epilogue undoes.
// Nothing for any other op, or if the weights span too much for that.
std::optional<Op> WithWeightsScaledForHalf(const Op& op, Graph& graph, const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_FAINT_WEIGHTS_H_
