#ifndef LITEGPU_DELEGATE_PARTITION_FALLBACK_KERNELS_H_
#define LITEGPU_DELEGATE_PARTITION_FALLBACK_KERNELS_H_

#include <vector>

#include "delegate/host/host_kernels.h"
#include "delegate/partition/partitions.h"
#include "delegate/session/session.h"

namespace litegpu {

// How a partition runs on the CPU. The reference runs what the host's kernels cannot:
// ops that the host lacks, and those on lists and variables that are ours.
std::vector<host::HostKernels::Step> FallbackSteps(const Partition& partition,
                                                   const Session& session, host::Context& context);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_FALLBACK_KERNELS_H_
