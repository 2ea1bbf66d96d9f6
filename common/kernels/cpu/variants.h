// The variants that serve only drivers which run on a CPU. PoCL runs one thread at a time on a
// core, with wide vectors; lavapipe runs a few at once, each in one lane of a vector.

#ifndef LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_
#define LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_

#include "common/kernels/base/variant.h"

namespace litegpu {

// As on PoCL.
inline bool HasSerialCores(const DeviceInfo& device) { return device.traits.wide_threads; }

// As on either. Barriers are dear, and a few long threads fill a core.
inline bool HasFewThreads(const DeviceInfo& device) { return device.traits.uses_host_cores; }

// `variant`, with its own defaults on a GPU and those of defaults.cc on a CPU.
Variant WithCpuDefaults(Variant variant);

Variant CpuGemmVariant();
Variant CpuGemvVariant();
Variant LanesGemmVariant();
Variant CpuDepthwiseVariant();
Variant CpuAttentionVariant();
Variant PointwiseDepthwiseVariant();

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_CPU_VARIANTS_H_
