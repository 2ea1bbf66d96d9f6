#ifndef LITEGPU_DELEGATE_CLAIMING_H_
#define LITEGPU_DELEGATE_CLAIMING_H_

// What the partitioner needs from the host and the session, and what follows from its claim.

#include "delegate/host/abi.h"
#include "delegate/partition/partitioner.h"
#include "delegate/session/session.h"

namespace litegpu {

Capabilities OfTheReference(const Session& session);

// `engine` is an error if there is no device. The request plans nothing.
PartitionRequest RequestFor(const Session& session, const absl::StatusOr<Engine*>& engine,
                            host::Context& context, const SharedSubgraph& shared);

// A CompiledModel hands us the buffers of the tensors that only claimed nodes use, and so tells
// their real sizes. Open inputs are left out: it sizes their buffers before we hear of a resize.
absl::Status OfferBuffers(const Session& session, host::Context& context, SharedSubgraph& shared,
                          const Claim& claim);

// Such a subgraph runs once and needs no kernel, so reports count it as part of its CALL_ONCE.
bool OnlyStartsVariables(host::Context& context, const Subgraph& subgraph, const Claim& claim);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CLAIMING_H_
