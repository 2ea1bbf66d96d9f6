#ifndef LITEGPU_COMMON_BUILDER_OPS_RANDOM_H_
#define LITEGPU_COMMON_BUILDER_OPS_RANDOM_H_

#include <cstdint>

#include "common/builder/builder.h"

namespace litegpu {

// Random int32 [blocks, 4], by Philox 4x32-10. `key` is int32 [2], and `counter` int32 [3]: the
// upper words of the counter, whose lowest is the number of the block.
Tensor PhiloxBits(const Tensor& key, const Tensor& counter, int64_t blocks);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_RANDOM_H_
