#ifndef LITEGPU_DELEGATE_PARTITION_STAND_INS_H_
#define LITEGPU_DELEGATE_PARTITION_STAND_INS_H_

#include <vector>

#include "delegate/host/host_kernels.h"
#include "delegate/partition/piece.h"
#include "delegate/session/session.h"

namespace litegpu {

// How a piece runs on the CPU. The reference stands in where the host's kernels cannot serve: for
// ops that the host lacks, and for lists and variables that are ours.
std::vector<host::HostKernels::Step> StepsOnTheCpu(const Piece& piece, const Session& session,
                                                   host::Context& context);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_STAND_INS_H_
