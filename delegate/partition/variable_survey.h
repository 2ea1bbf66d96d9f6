#ifndef LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_
#define LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_

// A variable is ours in all subgraphs of an interpreter, or the host's in all. The host shows them
// one at a time, so the first that uses a variable looks at the others and decides.

#include "delegate/host/abi.h"
#include "delegate/session/session.h"

namespace litegpu {

// Binds the variables of `subgraph` that are ours, and gives the nodes of the others their reason.
// A variable becomes ours if all its nodes can be lowered, and the partitioner claims one of them.
absl::Status AdoptVariables(const Session& session, host::Context& context, Subgraph& subgraph);

// Keeps the bound variables for as long as the interpreter lives. TensorFlow Lite 2.14 frees our
// kernels at a resize, but never the nodes that they replaced, so one of those holds them.
void AnchorVariables(host::Context& context, const Subgraph& subgraph);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_PARTITION_VARIABLE_SURVEY_H_
