#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {

namespace {

// Whether storing at `place` is not much slower than storing at `before`.
bool KeepsRuns(const View& place, const View& before) {
  constexpr int64_t kShortestRun = 4;
  const View::Dimension run = place.innermost();
  return run == before.innermost() || (run.stride == 1 && run.size >= kShortestRun);
}

class Fuser {
 public:
  Fuser(Graph& graph, int max_bindings, Statistics statistics)
      : graph_(graph),
        usage_(graph),
        max_bindings_(max_bindings),
        statistics_(statistics),
        writers_(graph.values.size()),
        spared_(graph.values.size()),
        erased_(graph.ops.size()) {}

  void Run() {
    for (int index = 0; index < std::ssize(graph_.ops); ++index) {
      Op& op = graph_.ops[index];
      writers_[op.destination.value].push_back(index);
      if (statistics_ == Statistics::kSpare && FollowsReduction(op))
        spared_[op.destination.value] = true;
      if (op.As<Map>() != nullptr) {
        while (InlineMap(op, kEpilogue)) {
        }
        if (!op.widens && !op.epilogue.StoresAtIndex() && !AttachToProducer(op))
          AttachToWriters(index);
      } else {
        for (int slot = 0; slot < std::ssize(op.inputs); ++slot) {
          while (InlineMap(op, slot)) {
          }
        }
        while (op.As<RowReduce>() != nullptr && InlineMap(op, kEpilogue)) {
        }
      }
    }
    EraseOps(graph_, erased_);
  }

 private:
  static constexpr int kEpilogue = -1;

  bool FollowsReduction(const Op& op) const {
    const auto is_spared = [&](const Operand& operand) -> bool { return spared_[operand.value]; };
    return IsRowReduction(op) ||
           (op.As<Map>() != nullptr && std::ranges::any_of(op.epilogue.operands(), is_spared));
  }

  static Expression& Slot(Op& op, int slot) {
    return slot == kEpilogue ? op.epilogue : op.inputs[slot];
  }

  // The op that computes `operand` for this one reader, or -1.
  int PrivateProducer(const Operand& operand) const {
    return usage_.Reads(operand.value) == 1 ? usage_.Producer(operand) : -1;
  }

  bool Fits(const Op& op) const {
    return FitsOneKernel(graph_, op, max_bindings_,
                         op.As<RowReduce>() != nullptr ? kMostRowTerms : kMostTerms);
  }

  // Puts `fused` in place of `op` if it fits. The producer goes with its last reader.
  bool Replace(Op& op, int producer, Op fused) {
    if (!Fits(fused)) return false;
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
    if (reader.As<Map>() == nullptr && spared_[operand.value]) return false;
    const bool reads_once = reader.As<Map>() != nullptr || reader.As<Reduce>() != nullptr ||
                            reader.As<RowReduce>() != nullptr || reader.As<Scan>() != nullptr;
    return producer.As<Map>() != nullptr && reads_once && !reader.widens &&
           usage_.Reads(operand.value) == 1 &&
           (!operand.view.Repeats() || producer.epilogue.terms().size() == 1);
  }

  bool InlineMap(Op& op, int slot) {
    const Expression& expression = Slot(op, slot);
    for (int i = 0; i < std::ssize(expression.operands()); ++i) {
      const Operand& operand = expression.operands()[i];
      const int producer = usage_.Producer(operand);
      if (producer < 0 || !ShouldInline(graph_.ops[producer], op, operand) ||
          !expression.LoadsPlainly(i))
        continue;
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
    if (!order->IsDense() && !KeepsRuns(*place, producer.destination.view)) return std::nullopt;

    Op fused = producer;
    fused.epilogue = formula->Substitute(index, producer.epilogue);
    fused.destination = {map.destination.value, map.destination.type, *place};
    return fused;
  }

  // Whether `map` may become the epilogue of `producer`.
  bool MayAttach(const Op& map, const Op& producer) const {
    return producer.As<Scatter>() == nullptr && !producer.epilogue.StoresAtIndex() &&
           (!spared_[map.destination.value] || producer.As<Reduce>() != nullptr);
  }

  bool AttachToProducer(Op& map) {
    // The latest producer goes first: moving it here keeps least else alive.
    std::vector<std::pair<int, int>> candidates;
    for (int i = 0; i < std::ssize(map.epilogue.operands()); ++i) {
      const int producer = PrivateProducer(map.epilogue.operands()[i]);
      if (producer >= 0 && graph_.ops[producer].As<Map>() == nullptr &&
          MayAttach(map, graph_.ops[producer]) && map.epilogue.LoadsPlainly(i))
        candidates.emplace_back(producer, i);
    }
    std::ranges::sort(candidates, std::greater());
    for (const auto& [producer, index] : candidates) {
      std::optional<Op> fused = AsEpilogue(map, index, graph_.ops[producer]);
      if (fused && Replace(map, producer, *std::move(fused))) return true;
    }
    return false;
  }

  // The operand of `map` that several ops write in parts for it alone, if all others are constants.
  std::optional<int> SharedOperand(const Op& map) const {
    std::optional<int> found;
    for (int i = 0; i < std::ssize(map.epilogue.operands()); ++i) {
      const Operand& operand = map.epilogue.operands()[i];
      if (graph_.values[operand.value].constant != nullptr) continue;
      if (found || writers_[operand.value].size() < 2 || usage_.Reads(operand.value) != 1 ||
          operand != graph_.Whole(operand.value) || !map.epilogue.LoadsPlainly(i))
        return std::nullopt;
      found = i;
    }
    return found;
  }

  // A map of a concatenation becomes the epilogue of each of its parts.
  void AttachToWriters(int index) {
    const Op& map = graph_.ops[index];
    const std::optional<int> shared = SharedOperand(map);
    if (!shared) return;
    const Operand& whole = map.epilogue.operands()[*shared];
    std::vector<Op> fused;
    for (const int writer : writers_[whole.value]) {
      Op part = graph_.ops[writer];
      const std::optional<Expression> formula = map.epilogue.Select(part.destination.view);
      const std::optional<View> place = map.destination.view.Select(part.destination.view);
      // ElideCopies would have removed such a copy.
      const bool copies = part.As<Map>() != nullptr && part.epilogue.Is(Opcode::kLoad) &&
                          !writers_[part.epilogue.operands().front().value].empty();
      if (!formula || !place || copies || !MayAttach(map, part) ||
          part.destination.type != whole.type || !KeepsRuns(*place, part.destination.view))
        return;
      part.epilogue = formula->Substitute(*shared, part.epilogue);
      part.destination = {map.destination.value, map.destination.type, *place};
      MergeOrigins(part, map);
      if (!Fits(part)) return;
      fused.push_back(std::move(part));
    }
    std::vector<int>& writers = writers_[map.destination.value];
    writers.pop_back();
    usage_.CountReads(map, -1);
    for (size_t i = 0; i < fused.size(); ++i) {
      writers.push_back(writers_[whole.value][i]);
      usage_.CountReads(graph_.ops[writers.back()], -1);
      usage_.CountReads(fused[i], 1);
      graph_.ops[writers.back()] = std::move(fused[i]);
    }
    erased_[index] = true;
    graph_.ops[index] = {};
  }

  Graph& graph_;
  Usage usage_;
  int max_bindings_;
  Statistics statistics_;
  // By value: the ops so far that write it, and whether it is left for FuseRowReductions.
  std::vector<std::vector<int>> writers_;
  std::vector<bool> spared_;
  std::vector<bool> erased_;
};

}  // namespace

void FuseElementwise(Graph& graph, int max_bindings, Statistics statistics) {
  Fuser(graph, max_bindings, statistics).Run();
}

}  // namespace litegpu
