// The variants that serve only drivers which run on a CPU. PoCL runs one thread at a time on a
// core, with wide vectors; lavapipe runs a few at once, each in one lane of a vector.

#ifndef LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_
#define LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_

#include "common/kernels/base/variant.h"

namespace litegpu {

Variant CpuGemmVariant();
Variant CpuGemvVariant();
Variant LanesGemmVariant();
Variant CpuDepthwiseVariant();
Variant CpuAttentionVariant();
Variant PointwiseDepthwiseVariant();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_
