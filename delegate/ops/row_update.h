#ifndef LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
#define LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_

// The converter spells a loop's `list[i] = row` as concat(list[:i], row, list[i + 1:]). The sizes
// of those slices follow the counter, so each step would need a plan of its own.

#include <span>
#include <vector>

#include "delegate/model/nodes.h"

namespace litegpu {

struct IndexedNode {
  int index;  // In the subgraph.
  Node node;
};

// `nodes`, of whose tensors others read `outputs`, with one node in the place of each such
// concatenation and its two slices. That reads `i` on the device. Its inputs are the list, the
// rows, and a list that begins with `i`.
std::vector<IndexedNode> FuseRowUpdates(const Subgraph& subgraph, std::span<const int> nodes,
                                        std::span<const int> outputs);

bool IsRowUpdate(const Node& node);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
