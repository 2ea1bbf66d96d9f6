#ifndef LITEGPU_COMMON_ENGINE_COST_MODEL_H_
#define LITEGPU_COMMON_ENGINE_COST_MODEL_H_

// Whether a partition of a model saves more time on the device than it takes to hand it over.

#include <string>

#include "common/engine/engine.h"

namespace litegpu {

// Of one call.
struct Work {
  Work& operator+=(const Work& other);

  double cpu_seconds = 0;
  // What the host spends on going from node to node, all of which a device saves.
  double interpreting_seconds = 0;
  double ops = 0;
  double dispatches = 0;
  double round_trips = 0;
  double copied_bytes = 0;
  // Whether it has a convolution or a matrix product.
  bool multiplies = false;
};

// Of the graph's ops and all iterations of its loops, without the call's own round trip or copies.
Work WorkOf(const Graph& graph);

// The same for the graph of one of the host's loops, whose small ops count once for each iteration.
Work WorkOfLoop(Graph graph);

struct Decision {
  bool profitable = true;
  // For the user.
  std::string reason = {};
  // It was made at placeholder shapes, and is to be made again at the real ones.
  bool provisional = false;
};

Decision Weigh(const Work& work, Engine& engine);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_ENGINE_COST_MODEL_H_
