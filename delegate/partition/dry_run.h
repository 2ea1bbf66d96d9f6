#ifndef LITEGPU_DELEGATE_PARTITION_DRY_RUN_H_
#define LITEGPU_DELEGATE_PARTITION_DRY_RUN_H_

#include "common/engine/cost_model.h"
#include "common/lowering/lowering.h"
#include "delegate/partition/partitions.h"

namespace litegpu {

// Lowers the node alone, at its stored shapes. Those can be placeholders, so an
// error that may come from a size is no reason to decline.
absl::StatusOr<Work> DryRun(const Subgraph& subgraph, int node, const Capabilities& capabilities);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_DRY_RUN_H_
