#include <cstdint>

#include "common/passes/passes.h"

namespace litegpu {

void InlineTables(Graph& graph) {
  constexpr int64_t kLongestTable = 1 << 16;
  for (Op& op : graph.ops) {
    const auto* gather = op.As<Gather>();
    if (gather == nullptr || gather->length > kLongestTable ||
        !op.inputs[Gather::kSource].Is(Opcode::kLoad))
      continue;
    const Operand& table = op.inputs[Gather::kSource].operands().front();
    if (graph.values[table.value].constant == nullptr ||
        table.view != View(table.view.offset(), {{gather->length, 1}}))
      continue;
    op.epilogue = op.epilogue.OnResult(op.inputs[Gather::kIndices].LookUp(table, gather->count));
    op.primitive = Map{};
    op.inputs.clear();
  }
}

}  // namespace litegpu
