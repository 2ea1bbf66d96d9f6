#ifndef LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_
#define LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_

// A variable is ours in all subgraphs of an interpreter, or the host's in all. The host shows them
// one at a time, so the first that uses a variable looks at the others and decides.

#include <functional>

#include "delegate/host/abi.h"
#include "delegate/partition/partitioner.h"
#include "delegate/session/session.h"

namespace litegpu {

// The nodes of a subgraph that would go to the device.
using TrialClaim =
    std::function<absl::StatusOr<Claim>(host::Context&, std::shared_ptr<const Subgraph>)>;

// Binds the variables of `subgraph` that are ours, and gives the nodes of the others their reason.
// A variable becomes ours if all its nodes can be lowered, and `trial` claims one of them.
absl::Status AdoptVariables(const Session& session, host::Context& context, Subgraph& subgraph,
                            const Capabilities& capabilities, const TrialClaim& trial);

// Keeps the bound variables for as long as the interpreter lives. TensorFlow Lite 2.14 frees our
// kernels at a resize, but never the nodes that they replaced, so one of those holds them.
void AnchorVariables(host::Context& context, const Subgraph& subgraph);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_
