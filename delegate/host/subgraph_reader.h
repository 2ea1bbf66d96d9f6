#ifndef LITEGPU_DELEGATE_HOST_SUBGRAPH_READER_H_
#define LITEGPU_DELEGATE_HOST_SUBGRAPH_READER_H_

#include <vector>

#include "common/base/status.h"
#include "delegate/host/abi.h"
#include "delegate/model/nodes.h"

namespace litegpu::host {

struct ReadResult {
  struct Body {
    int caller;  // The node of `subgraph` that runs it, perhaps through other bodies.
    int index;   // Among the model's subgraphs.
    const Context* context;
  };

  Subgraph subgraph;
  // Those that the host will show later, by themselves.
  std::vector<Body> bodies;
};

// Copies what the host shows during a delegate's `prepare`. Constants stay in
// the model's memory. What is not understood becomes a flaw of its tensor or node.
absl::StatusOr<ReadResult> ReadSubgraph(Context& context);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_SUBGRAPH_READER_H_
