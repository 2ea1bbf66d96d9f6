#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "common/passes/blocks.h"
#include "common/passes/usage.h"

namespace litegpu {

namespace {

int ReadsOf(const Op& op, ValueId value) {
  int reads = 0;
  op.ForEachRead([&](const Operand& read) { reads += read.value == value ? 1 : 0; });
  return reads;
}

bool IsPlainCopy(const Op& op) { return op.As<Map>() != nullptr && op.epilogue.Is(Opcode::kLoad); }

bool WritesValue(const Op& op, ValueId value) {
  return op.destination.value == value || (op.state && op.state->value == value);
}

// Whether `op` may write its result over `old`: no thread then reads what another writes.
bool MayOverwrite(const Op& op, const Operand& old) {
  const int reads = ReadsOf(op, old.value);
  if (reads == 0) return true;
  if (reads > 1 || op.destination.view != old.view || op.destination.type != old.type) return false;
  if (const auto* scatter = op.As<Scatter>()) {
    const Expression& start = op.inputs[Scatter::kStart];
    return scatter->distinct && start.Is(Opcode::kLoad) && start.operands()[0] == old;
  }
  // Narrow neighbours share a word.
  return op.As<Map>() != nullptr && BitsOf(old.type) >= 32 &&
         std::ranges::count(op.epilogue.operands(), old) == 1;
}

// Makes the copy at `position` one of a value onto itself, if it can.
void ShareStorage(Graph& graph, const Loop& loop, size_t position) {
  const Op& copy = graph.ops[position];
  if (!IsPlainCopy(copy)) return;
  const Operand next = copy.epilogue.operands()[0];
  const Operand carried = copy.destination;
  if (next != graph.Whole(next.value) || carried != graph.Whole(carried.value) ||
      next.type != carried.type)
    return;

  const std::span iteration = std::span(graph.ops).subspan(loop.begin, loop.copies - loop.begin);
  const std::span copies = std::span(graph.ops).subspan(loop.copies, loop.end - loop.copies);
  const auto writer =
      std::ranges::find_if(iteration, [&](const Op& op) { return WritesValue(op, next.value); });
  const auto reads_old = [&](const Op& op) { return ReadsOf(op, carried.value) > 0; };
  // An earlier copy of the same value has made it a carried one.
  const auto writes_next = [&](const Op& op) { return WritesValue(op, next.value); };
  if (writer == iteration.end() || !MayOverwrite(*writer, carried) ||
      std::any_of(writer + 1, iteration.end(), reads_old) ||
      std::ranges::any_of(copies, writes_next))
    return;
  for (Op& op : std::span(graph.ops).subspan(loop.begin, loop.end - loop.begin)) {
    op.ForEachOperand([&](Operand& operand) {
      if (operand.value == next.value) operand.value = carried.value;
    });
  }
}

}  // namespace

void ElideLoopCopies(Graph& graph) {
  ForEachLoop(graph.loops, [&](const Loop& loop) {
    for (size_t position = loop.copies; position < loop.end; ++position)
      ShareStorage(graph, loop, position);
  });
  std::vector<bool> erased;
  erased.reserve(graph.ops.size());
  for (const Op& op : graph.ops)
    erased.push_back(IsPlainCopy(op) && op.epilogue.operands()[0] == op.destination);
  EraseOps(graph, erased);
}

}  // namespace litegpu
