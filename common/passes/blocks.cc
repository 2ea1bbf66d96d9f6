#include "common/passes/blocks.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "common/passes/passes.h"

namespace litegpu {

namespace {

// What the blocks of a graph have in common.
struct BlockBorders {
  explicit BlockBorders(const Graph& graph) : crossing(graph.values.size()) {
    ends.insert(graph.ops.size());
    ForEachLoop(graph.loops,
                [&](const Loop& loop) { ends.insert({loop.begin, loop.copies, loop.end}); });
    for (const Op& op : graph.ops) {
      bool of_weights = op.widens;
      op.ForEachRead([&](const Operand& read) {
        of_weights &= graph.values[read.value].constant != nullptr || weights.contains(read.value);
      });
      if (of_weights) weights[op.destination.value] = &op;
    }
    std::map<ValueId, size_t> first_block;
    for (size_t index = 0; index < graph.ops.size(); ++index) {
      const size_t block = *ends.upper_bound(index);
      const auto meet = [&](const Operand& operand) {
        if (first_block.try_emplace(operand.value, block).first->second != block)
          crossing[operand.value] = !weights.contains(operand.value);
      };
      graph.ops[index].ForEachRead(meet);
      meet(graph.ops[index].destination);
    }
    for (const ValueId value : graph.ReadByHost()) crossing[value] = true;
  }

  // The position behind each block.
  std::set<size_t> ends;
  // By value: whether it matters outside a block that writes it.
  std::vector<bool> crossing;
  // The ops that widen constants. Each block that reads one gets its own, so weights stay narrow.
  std::map<ValueId, const Op*> weights;
};

class Block {
 public:
  Block(Graph& whole, const BlockBorders& borders, std::span<const Op> ops)
      : whole_(whole), borders_(borders) {
    graph_.policy = whole.policy;
    for (const Op& op : ops) {
      const ValueId written = op.destination.value;
      const bool leaves = borders.crossing[written] && !local_.contains(written);
      Add(op);
      if (leaves) AddPort(graph_.outputs, written);
    }
  }

  Graph& graph() { return graph_; }

  // Appends its ops, with the whole graph's numbers for their values.
  void MoveOpsTo(std::vector<Op>& ops) {
    for (Op& op : graph_.ops) {
      op.ForEachOperand([&](Operand& operand) {
        const auto [entry, is_new] = outside_.try_emplace(operand.value);
        if (is_new) entry->second = whole_.AddValue(graph_.values[operand.value]);
        operand.value = entry->second;
      });
      ops.push_back(std::move(op));
    }
  }

 private:
  ValueId Local(ValueId value) {
    const auto [entry, is_new] = local_.try_emplace(value);
    if (is_new) entry->second = graph_.AddValue(whole_.values[value]);
    return entry->second;
  }

  void AddPort(std::vector<ValueId>& ports, ValueId value) {
    ports.push_back(Local(value));
    outside_[ports.back()] = value;
  }

  void Add(Op op) {
    op.ForEachRead([&](const Operand& read) {
      if (local_.contains(read.value) || whole_.values[read.value].constant != nullptr) return;
      if (const auto widening = borders_.weights.find(read.value);
          widening != borders_.weights.end()) {
        Add(*widening->second);
      } else {
        AddPort(graph_.inputs, read.value);
      }
    });
    op.ForEachOperand([&](Operand& operand) { operand.value = Local(operand.value); });
    graph_.ops.push_back(std::move(op));
  }

  Graph& whole_;
  const BlockBorders& borders_;
  Graph graph_;
  std::map<ValueId, ValueId> local_;    // By the whole graph's number.
  std::map<ValueId, ValueId> outside_;  // By the block's.
};

// A guard's record tells of one run of its op, so no op in a loop may take a shortcut.
void RuleOutShortcutsInLoops(Graph& graph) {
  for (const Loop& loop : graph.loops) {
    for (const Op& op : std::span(graph.ops).subspan(loop.begin, loop.end - loop.begin)) {
      graph.policy.RuleOutHalves(op.origins);
      if (op.As<Convolution>() != nullptr)
        graph.policy.Deoptimize({GuardFailure::Kind::kWinograd, {}});
    }
  }
}

}  // namespace

void OptimizeBlocks(Graph& graph, absl::FunctionRef<void(Graph&)> optimize) {
  RemoveDeadOps(graph);
  RuleOutShortcutsInLoops(graph);
  const BlockBorders borders(graph);
  std::vector<Op> ops;
  std::vector<size_t> positions(graph.ops.size() + 1);
  size_t begin = 0;
  for (const size_t end : borders.ends) {
    Block block(graph, borders, std::span(graph.ops).subspan(begin, end - begin));
    optimize(block.graph());
    block.MoveOpsTo(ops);
    positions[end] = ops.size();
    begin = end;
  }
  graph.ops = std::move(ops);
  MoveLoops(graph.loops, positions);
}

}  // namespace litegpu
