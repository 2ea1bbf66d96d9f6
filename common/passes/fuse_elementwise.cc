#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {

namespace {

// A permuted store is worth a dispatch if it keeps runs of this length.
constexpr int64_t kShortestStoredRun = 4;

class Fuser {
 public:
  Fuser(Graph& graph, int max_bindings)
      : graph_(graph), usage_(graph), max_bindings_(max_bindings), erased_(graph.ops.size()) {}

  void Run() {
    for (Op& op : graph_.ops) {
      if (op.As<Map>() != nullptr) {
        while (InlineMap(op, kEpilogue)) {
        }
        if (!op.widens) AttachToProducer(op);
      } else {
        for (int slot = 0; slot < std::ssize(op.inputs); ++slot) {
          while (InlineMap(op, slot)) {
          }
        }
      }
    }
    EraseOps(graph_, erased_);
  }

 private:
  static constexpr int kEpilogue = -1;

  static Expression& Slot(Op& op, int slot) {
    return slot == kEpilogue ? op.epilogue : op.inputs[slot];
  }

  // The op that computes `operand` for this one reader, or -1.
  int PrivateProducer(const Operand& operand) const {
    return usage_.Reads(operand.value) == 1 ? usage_.Producer(operand) : -1;
  }

  // Puts `fused` in place of `op` if it fits. The producer goes with its last reader.
  bool Replace(Op& op, int producer, Op fused) {
    if (!FitsOneKernel(graph_, fused, max_bindings_)) return false;
    const ValueId value = graph_.ops[producer].destination.value;
    MergeOrigins(fused, op);
    MergeOrigins(fused, graph_.ops[producer]);
    usage_.CountReads(op, -1);
    usage_.CountReads(fused, 1);
    op = std::move(fused);
    if (usage_.Reads(value) == 0) {
      usage_.CountReads(graph_.ops[producer], -1);
      erased_[producer] = true;
      graph_.ops[producer] = {};
    }
    return true;
  }

  // Apart from widening, a formula moves only to where it is computed once.
  bool ShouldInline(const Op& producer, const Op& reader, const Operand& operand) const {
    if (producer.widens) return true;
    const bool reads_once = reader.As<Map>() != nullptr || reader.As<Reduce>() != nullptr ||
                            reader.As<Scan>() != nullptr;
    return producer.As<Map>() != nullptr && reads_once && !reader.widens &&
           usage_.Reads(operand.value) == 1 &&
           (!operand.view.Repeats() || producer.epilogue.terms().size() == 1);
  }

  bool InlineMap(Op& op, int slot) {
    const Expression& expression = Slot(op, slot);
    for (int i = 0; i < std::ssize(expression.operands()); ++i) {
      const Operand& operand = expression.operands()[i];
      const int producer = usage_.Producer(operand);
      if (producer < 0 || !ShouldInline(graph_.ops[producer], op, operand)) continue;
      const std::optional<Expression> selected = graph_.ops[producer].epilogue.Select(operand.view);
      if (!selected) continue;
      Op fused = op;
      Slot(fused, slot) = expression.Substitute(i, *selected);
      if (Replace(op, producer, std::move(fused))) return true;
    }
    return false;
  }

  // `map` as the epilogue of the op that computes its operand `index`.
  std::optional<Op> AsEpilogue(const Op& map, int index, const Op& producer) const {
    // The map is reordered to visit its elements as the producer does.
    const View& read = map.epilogue.operands()[index].view;
    const std::optional<View> order = read.Inverse();
    if (!order || read.count() != producer.destination.view.count()) return std::nullopt;
    const std::optional<Expression> formula = map.epilogue.Select(*order);
    const std::optional<View> place = map.destination.view.Select(*order);
    if (!formula || !place) return std::nullopt;
    const View::Dimension run = place->innermost();
    if (!order->IsDense() && (run.stride != 1 || run.size < kShortestStoredRun))
      return std::nullopt;

    Op fused = producer;
    fused.epilogue = formula->Substitute(index, producer.epilogue);
    fused.destination = {map.destination.value, map.destination.type, *place};
    return fused;
  }

  void AttachToProducer(Op& map) {
    // The latest producer goes first: moving it here keeps least else alive.
    std::vector<std::pair<int, int>> candidates;
    for (int i = 0; i < std::ssize(map.epilogue.operands()); ++i) {
      const int producer = PrivateProducer(map.epilogue.operands()[i]);
      if (producer < 0 || graph_.ops[producer].As<Map>() != nullptr ||
          graph_.ops[producer].As<Scatter>() != nullptr)
        continue;
      candidates.emplace_back(producer, i);
    }
    std::ranges::sort(candidates, std::greater());
    for (const auto& [producer, index] : candidates) {
      std::optional<Op> fused = AsEpilogue(map, index, graph_.ops[producer]);
      if (fused && Replace(map, producer, *std::move(fused))) return;
    }
  }

  Graph& graph_;
  Usage usage_;
  int max_bindings_;
  std::vector<bool> erased_;
};

}  // namespace

void FuseElementwise(Graph& graph, int max_bindings) { Fuser(graph, max_bindings).Run(); }

}  // namespace litegpu
