#ifndef LITEGPU_COMMON_GRAPH_BIAS_H_
#define LITEGPU_COMMON_GRAPH_BIAS_H_

#include "common/graph/graph.h"

namespace litegpu {

// The root mean square of the largest constant that `op` adds to each of its rows; 0 if none.
//
// Training keeps activations near 1, so a larger bias is there to cancel as large a mean of a
// product's sums. Rounding errors are in proportion to that mean, and grow as much beside the rest.
double BiasSize(const Op& op, const Graph& graph);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_BIAS_H_
