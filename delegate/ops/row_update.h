#ifndef LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
#define LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_

// The converter spells a loop's `list[i] = row` as concat(list[:i], row, list[i + 1:]). The sizes
// of those slices follow the counter, so each step would need a plan of its own.

#include <map>
#include <set>
#include <span>

#include "delegate/model/nodes.h"

namespace litegpu {

struct RowUpdates {
  // By the index of a concatenation: a node that does its work and that of its two slices, and
  // reads `i` on the device. Its inputs are the list, the rows, and a list that begins with `i`.
  std::map<int, Node> replacements;
  // The nodes that are then idle.
  std::set<int> slices;
};

// Among `nodes`, of whose tensors others read `outputs`.
RowUpdates FindRowUpdates(const Subgraph& subgraph, std::span<const int> nodes,
                          std::span<const int> outputs);

bool IsRowUpdate(const Node& node);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
