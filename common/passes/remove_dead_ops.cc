#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {

void RemoveDeadOps(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.ReadByHost()) needed[value] = true;
  std::vector<bool> dead(graph.ops.size(), true);
  // In a loop, an op may be needed by an earlier one, of the next iteration.
  for (bool again = true; again;) {
    again = false;
    for (auto index = std::ssize(graph.ops) - 1; index >= 0; --index) {
      const Op& op = graph.ops[index];
      if (!dead[index] || !(needed[op.destination.value] || (op.state && needed[op.state->value])))
        continue;
      dead[index] = false;
      op.ForEachRead([&](const Operand& operand) { needed[operand.value] = true; });
      again = !graph.loops.empty();
    }
  }
  EraseOps(graph, dead);
}

}  // namespace litegpu
