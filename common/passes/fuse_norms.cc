// Converters spell a norm in many ways, so no spelling is matched. Any formula
// that uses one or two sums along its own rows becomes a RowSums.
#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// A longer row needs more than one group to keep a GPU busy.
constexpr int64_t kLongestRow = 1 << 14;
// Rows that are strided in memory pay only where dispatches cost more than reads.
constexpr int64_t kMostStridedElements = 1 << 15;
// How many ops may lie between a sum and the formula.
constexpr int kDeepestChain = 4;

const Reduce* AsSum(const Op& op) {
  const auto* reduce = op.As<Reduce>();
  return reduce != nullptr && reduce->combine == Combine::kSum &&
                 op.inputs[0].type() == Arithmetic::kFloat
             ? reduce
             : nullptr;
}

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

// Collects the sums that a formula on [rows, cols] depends on.
class Collector {
 public:
  Collector(const Graph& graph, const Usage& usage, const std::vector<int>& distances,
            const RowSums& shape)
      : graph_(graph), usage_(usage), distances_(distances), shape_(shape) {}

  // `formula` with the sums, and the ops that lead from them, in place of their loads.
  Expression Expand(Expression formula) {
    const std::vector<Operand> operands = formula.operands();
    for (const Operand& operand : operands) {
      const int producer = usage_.Producer(operand);
      if (producer < 0 || distances_[producer] > kDeepestChain) continue;
      const std::optional<Expression> inner = Inline(producer, operand.view);
      const auto position =
          std::ranges::find(formula.operands(), operand) - formula.operands().begin();
      if (inner) formula = formula.Substitute(static_cast<int>(position), *inner);
    }
    return formula;
  }

  // The op, if it has a sum and takes over every reader of its parts.
  std::optional<Op> Finish(Op op) const {
    std::map<ValueId, int> reads;
    const auto count = [&](const Operand& operand) { ++reads[operand.value]; };
    op.ForEachRead(count);
    for (const int part : parts_) graph_.ops[part].ForEachRead(count);
    for (const int part : parts_) {
      const ValueId value = graph_.ops[part].destination.value;
      if (reads[value] != usage_.Reads(value)) return std::nullopt;
      MergeOrigins(op, graph_.ops[part]);
    }
    op.primitive = shape_;
    op.inputs = terms_;
    return terms_.empty() || terms_.size() > 2 ? std::nullopt : std::optional(op);
  }

 private:
  std::optional<Expression> Inline(int producer, const View& view) {
    const Op& op = graph_.ops[producer];
    const std::optional<Expression> selected = op.epilogue.Select(view);
    const Reduce* sum = AsSum(op);
    if (!selected || (sum != nullptr && !AddSum(producer, *sum, view))) return std::nullopt;
    parts_.insert(producer);
    return Expand(sum != nullptr ? selected->OnResult(
                                       Expression::Result(Arithmetic::kFloat, sums_.at(producer)))
                                 : *selected);
  }

  bool AddSum(int producer, const Reduce& sum, const View& view) {
    if (sum.length != shape_.cols || sum.outer * sum.inner != shape_.rows ||
        view != View(0, {{shape_.rows, 1}, {shape_.cols, 0}}))
      return false;
    if (sums_.contains(producer)) return true;
    const View by_row(
        0, {{sum.outer, sum.length * sum.inner}, {sum.inner, 1}, {sum.length, sum.inner}});
    const std::optional<Expression> term = graph_.ops[producer].inputs[0].Select(by_row);
    if (!term) return false;
    // The sums that this one uses come before it.
    const Expression expanded = Expand(*term);
    sums_[producer] = static_cast<int>(terms_.size());
    terms_.push_back(expanded);
    return true;
  }

  const Graph& graph_;
  const Usage& usage_;
  const std::vector<int>& distances_;
  RowSums shape_;
  std::map<int, int> sums_;
  std::vector<Expression> terms_;
  std::set<int> parts_;
};

// How `formula` reads the nearest sum, through the maps between them.
std::optional<Operand> NearestSum(const Graph& graph, const Usage& usage,
                                  const std::vector<int>& distances, const Expression& formula) {
  const auto distance = [&](const Operand& operand) {
    const int producer = usage.Producer(operand);
    return producer >= 0 ? distances[producer] : kDeepestChain + 1;
  };
  const Operand& nearest = *std::ranges::min_element(formula.operands(), {}, distance);
  if (distance(nearest) == 0) return nearest;
  const std::optional<Expression> inner =
      graph.ops[usage.Producer(nearest)].epilogue.Select(nearest.view);
  return inner ? NearestSum(graph, usage, distances, *inner) : std::nullopt;
}

// `map` as a RowSums along the repeats of its operand `spread`.
std::optional<Op> AsRowSums(const Graph& graph, const Usage& usage,
                            const std::vector<int>& distances, const Op& map,
                            const Operand& spread) {
  const int64_t count = spread.view.count();
  const int64_t rows = graph.values[spread.value].count;
  const View order = RepeatsLast(spread.view);
  if (count % rows != 0 || count / rows > kLongestRow ||
      (!order.IsDense() && count > kMostStridedElements))
    return std::nullopt;
  const std::optional<Expression> formula = map.epilogue.Select(order);
  const std::optional<View> place = map.destination.view.Select(order);
  if (!formula || !place) return std::nullopt;

  Collector collector(graph, usage, distances, {rows, count / rows});
  const Expression expanded = collector.Expand(*formula);
  std::optional<Op> fused = collector.Finish(map);
  if (!fused) return std::nullopt;
  fused->epilogue = expanded;
  fused->destination.view = *place;
  return fused;
}

// A reduction of a norm's result has taken in the norm's last map. This gives the whole norm, which
// writes a new value for the reduction to read. With one sum, that would save no dispatch.
std::optional<Op> NormBefore(Op& reduction, Graph& graph, const Usage& usage,
                             const std::vector<int>& distances, int max_bindings) {
  Expression& formula = reduction.inputs.front();
  const auto near_a_sum = [&](const Operand& operand) {
    const int producer = usage.Producer(operand);
    return producer >= 0 && distances[producer] < kDeepestChain;
  };
  if (formula.type() != Arithmetic::kFloat || std::ranges::none_of(formula.operands(), near_a_sum))
    return std::nullopt;
  const std::optional<Operand> spread = NearestSum(graph, usage, distances, formula);
  if (!spread || !spread->view.Repeats()) return std::nullopt;
  const Value normed = {DataType::kFloat32, spread->view.count()};
  const Op map = {.primitive = Map{},
                  .epilogue = formula,
                  .destination = {static_cast<ValueId>(graph.values.size()), normed.type,
                                  View::Dense(normed.count)},
                  .origins = reduction.origins};
  std::optional<Op> norm = AsRowSums(graph, usage, distances, map, *spread);
  if (!norm || norm->inputs.size() < 2 || !FitsOneKernel(graph, *norm, max_bindings))
    return std::nullopt;
  formula = Expression::Load(graph.Whole(graph.AddValue(normed)));
  return norm;
}

}  // namespace

void FuseNorms(Graph& graph, int max_bindings) {
  const Usage usage(graph);
  // For each op, how many maps lie between it and a sum.
  std::vector<int> distances(graph.ops.size(), kDeepestChain + 1);
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const Op& op = graph.ops[index];
    if (AsSum(op) != nullptr) distances[index] = 0;
    if (op.As<Map>() == nullptr) continue;
    for (const Operand& operand : op.epilogue.operands()) {
      if (const int producer = usage.Producer(operand); producer >= 0)
        distances[index] = std::min(distances[index], distances[producer] + 1);
    }
  }
  // From the end, so that a norm's first half is not taken for a whole one.
  std::vector<std::optional<Op>> inserted(graph.ops.size());
  for (auto index = std::ssize(graph.ops) - 1; index >= 0; --index) {
    Op& op = graph.ops[index];
    if (op.As<Reduce>() != nullptr)
      inserted[index] = NormBefore(op, graph, usage, distances, max_bindings);
    if (op.As<Map>() == nullptr || distances[index] > kDeepestChain) continue;
    const std::optional<Operand> spread = NearestSum(graph, usage, distances, op.epilogue);
    std::optional<Op> fused = spread && spread->view.Repeats()
                                  ? AsRowSums(graph, usage, distances, op, *spread)
                                  : std::nullopt;
    if (fused && FitsOneKernel(graph, *fused, max_bindings)) op = *std::move(fused);
  }
  std::vector<Op> ops;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    if (std::optional<Op>& norm = inserted[index]) ops.push_back(*std::move(norm));
    ops.push_back(std::move(graph.ops[index]));
  }
  graph.ops = std::move(ops);
}

}  // namespace litegpu
