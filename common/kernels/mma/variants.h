#ifndef LITEGPU_COMMON_KERNELS_MMA_VARIANTS_H_
#define LITEGPU_COMMON_KERNELS_MMA_VARIANTS_H_

#include "common/kernels/base/variant.h"

namespace litegpu {

Variant MmaGemmVariant();
Variant MmaAttentionVariant();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_MMA_VARIANTS_H_
