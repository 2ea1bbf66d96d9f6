// Converters spell a norm or a softmax in many ways, so no spelling is matched. Any formula that
// uses reductions along its own rows becomes a RowReduce.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// How many ops a formula may take over. It keeps the pass linear.
constexpr int kMostParts = 48;

// The order that visits the elements of `view` that repeat one address together.
View RepeatsLast(const View& view) {
  View::Dimensions kept;
  View::Dimensions repeats;
  int64_t weight = view.count();
  for (const View::Dimension& dimension : view.dimensions())
    (dimension.stride == 0 ? repeats : kept).push_back({dimension.size, weight /= dimension.size});
  kept.insert(kept.end(), repeats.begin(), repeats.end());
  return {0, kept};
}

// Whether neighbouring threads can read neighbouring elements, along the rows of `order` or across
// them. Other rows pay only where dispatches cost more than reads.
bool ReadsWell(const View& order, int64_t cols) {
  constexpr int64_t kMostScatteredElements = 1 << 15;
  constexpr int64_t kShortestRun = 4;
  const auto is_run = [](const View& view) {
    return view.innermost().stride == 1 && view.innermost().size >= kShortestRun;
  };
  const auto parts = order.Split(cols);
  return order.IsDense() || order.count() <= kMostScatteredElements ||
         (parts && (is_run(parts->second) || parts->second.dimensions().size() == 1));
}

class RowFuser {
 public:
  RowFuser(Graph& graph, int max_bindings)
      : graph_(graph),
        usage_(graph),
        max_bindings_(max_bindings),
        distances_(graph.ops.size(), kMostParts),
        erased_(graph.ops.size()) {
    for (size_t index = 0; index < graph.ops.size(); ++index) {
      const Op& op = graph.ops[index];
      if (IsRowReduction(op)) distances_[index] = 0;
      if (op.As<Map>() == nullptr) continue;
      for (const Operand& operand : op.epilogue.operands())
        distances_[index] = std::min(distances_[index], DistanceOf(operand) + 1);
    }
  }

  void Run() {
    // From the end, so that a norm's first half is not taken for a whole one.
    for (auto index = std::ssize(graph_.ops) - 1; index >= 0; --index) {
      Op& op = graph_.ops[index];
      if (!erased_[index] && op.As<Map>() != nullptr && distances_[index] < kMostParts) Fuse(op);
    }
    EraseOps(graph_, erased_);
  }

 private:
  int DistanceOf(const Operand& operand) const {
    const int producer = usage_.Producer(operand);
    return producer >= 0 ? distances_[producer] : kMostParts;
  }

  // How `formula` reads the nearest reduction, through the maps between them.
  std::optional<Operand> NearestReduction(const Expression& formula) const {
    const Operand& nearest = *std::ranges::min_element(
        formula.operands(), {}, std::bind_front(&RowFuser::DistanceOf, this));
    if (DistanceOf(nearest) == 0) return nearest;
    const std::optional<Expression> inner =
        graph_.ops[usage_.Producer(nearest)].epilogue.Select(nearest.view);
    return inner ? NearestReduction(*inner) : std::nullopt;
  }

  // The ops that only `root` needs: up to `most` reductions of rows of `cols`, and the maps that
  // lead from them. They are in the graph's order.
  std::vector<int> PartsOf(const Op& root, int64_t cols, int most) const {
    std::map<ValueId, int> reads;
    std::set<int, std::greater<>> pending;
    const auto count = [&](const Operand& operand) {
      ++reads[operand.value];
      if (DistanceOf(operand) < kMostParts) pending.insert(usage_.Producer(operand));
    };
    root.ForEachRead(count);
    std::vector<int> taken;
    // An op's readers come after it, so they have all been decided on.
    while (!pending.empty() && std::ssize(taken) < kMostParts) {
      const int index = pending.extract(pending.begin()).value();
      const Op& op = graph_.ops[index];
      const auto* reduce = op.As<Reduce>();
      if (reads[op.destination.value] != usage_.Reads(op.destination.value) ||
          (reduce != nullptr && (reduce->length != cols || --most < 0)))
        continue;
      taken.push_back(index);
      op.ForEachRead(count);
    }
    std::vector<int> parts;
    std::set<ValueId> reduced;
    for (auto index = taken.rbegin(); index != taken.rend(); ++index) {
      const Op& op = graph_.ops[*index];
      bool needed = op.As<Reduce>() != nullptr;
      op.ForEachRead([&](const Operand& operand) { needed |= reduced.contains(operand.value); });
      if (!needed) continue;
      parts.push_back(*index);
      reduced.insert(op.destination.value);
    }
    return parts;
  }

  // Puts `replacement`, a formula for each element of `part`'s result, in place of its loads.
  static bool Inline(const Op& part, const Expression& replacement, const RowReduce& shape,
                     Expression& formula) {
    const View along_rows(0, {{shape.rows, 1}, {shape.cols, 0}});
    const auto fits = [&](const Operand& load) {
      return part.As<Map>() != nullptr || load.view == along_rows;
    };
    for (const Operand& load : formula.operands()) {
      if (load.value == part.destination.value && !fits(load)) return false;
    }
    std::optional<Expression> inlined = Inlining(formula, part.destination, replacement);
    if (!inlined || inlined->terms().size() > kMostRowTerms) return false;
    formula = *std::move(inlined);
    return true;
  }

  // `root`, whose elements are already in rows, with `parts` in place of their loads.
  std::optional<Op> Joined(Op root, RowReduce shape, const std::vector<int>& parts) const {
    const auto is_reduction = [&](int part) { return graph_.ops[part].As<Reduce>() != nullptr; };
    auto result = static_cast<int>(std::ranges::count_if(parts, is_reduction));
    for (auto index = parts.rbegin(); index != parts.rend(); ++index) {
      const Op& part = graph_.ops[*index];
      const auto* reduce = part.As<Reduce>();
      const Expression replacement =
          reduce == nullptr
              ? part.epilogue
              : part.epilogue.OnResult(Expression::Result(part.inputs.front().type(), --result));
      const auto inline_part = std::bind_front(Inline, std::cref(part), replacement, shape);
      if (!inline_part(root.epilogue) || !std::ranges::all_of(root.inputs, inline_part))
        return std::nullopt;
      MergeOrigins(root, part);
      if (reduce == nullptr) continue;
      const auto [combine, outer, length, inner] = *reduce;
      const std::optional<Expression> term = part.inputs.front().Select(
          View(0, {{outer, length * inner}, {inner, 1}, {length, inner}}));
      if (!term || outer * inner != shape.rows ||
          (!root.inputs.empty() && root.inputs.front().type() != term->type()))
        return std::nullopt;
      root.inputs.insert(root.inputs.begin(), *term);
      shape.combines.insert(shape.combines.begin(), combine);
    }
    root.primitive = std::move(shape);
    if (!FitsOneKernel(graph_, root, max_bindings_, kMostRowTerms)) return std::nullopt;
    return root;
  }

  void Fuse(Op& map) {
    const std::optional<Operand> spread = NearestReduction(map.epilogue);
    if (!spread || !spread->view.Repeats()) return;
    const int64_t rows = graph_.values[spread->value].count;
    const int64_t cols = spread->view.count() / rows;
    const View order = RepeatsLast(spread->view);
    if (rows * cols != order.count() || !ReadsWell(order, cols)) return;
    const std::optional<Expression> formula = map.epilogue.Select(order);
    const std::optional<View> place = map.destination.view.Select(order);
    if (!formula || !place) return;
    Op root = map;
    root.epilogue = *formula;
    root.destination.view = *place;

    for (int most = RowReduce::kMostReductions; most > 0; --most) {
      const std::vector<int> parts = PartsOf(map, cols, most);
      if (parts.empty()) return;
      std::optional<Op> fused = Joined(root, {rows, cols, {}}, parts);
      if (!fused) continue;
      usage_.CountReads(map, -1);
      usage_.CountReads(*fused, 1);
      for (const int part : parts) {
        usage_.CountReads(graph_.ops[part], -1);
        erased_[part] = true;
      }
      map = *std::move(fused);
      return;
    }
  }

  Graph& graph_;
  Usage usage_;
  int max_bindings_;
  // For each op, how many maps lie between it and a reduction.
  std::vector<int> distances_;
  std::vector<bool> erased_;
};

}  // namespace

void FuseRowReductions(Graph& graph, int max_bindings) { RowFuser(graph, max_bindings).Run(); }

}  // namespace litegpu
