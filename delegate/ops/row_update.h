#ifndef LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
#define LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_

// The converter spells a loop's `list[i] = row` as concat(list[:i], row, list[i + 1:]). The sizes
// of those slices follow the counter, so each step would need a plan of its own.

#include <optional>

#include "delegate/ops/index_terms.h"

namespace litegpu {

struct RowUpdate {
  // The nodes that slice before and behind the row.
  int head;
  int tail;
  // Does the work of the concatenation, from the inputs of those, and reads `i` on the device.
  Node replacement;
};

std::optional<RowUpdate> MatchRowUpdate(const Subgraph& subgraph, const IndexTerms& terms,
                                        const Node& node);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_ROW_UPDATE_H_
