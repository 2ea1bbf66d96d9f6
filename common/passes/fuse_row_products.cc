// A GEMV's source is so small that each group can compute it for itself, and its result so small
// that a group can keep its part. So what comes before and after it need no dispatch.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

constexpr int64_t kQuad = 4;

// A product of one row of floats and constant weights, as a RowProduct.
std::optional<Op> AsRowProduct(const Graph& graph, const Op& op) {
  // A group keeps the row in shared memory, and any device can bind so many weights whole.
  constexpr int64_t kLongestRow = 5 << 10;
  constexpr int64_t kMostWeights = 1 << 26;
  if (op.As<RowProduct>() != nullptr) return op;
  const auto* product = op.As<MatMul>();
  if (product == nullptr || product->batch != 1 || product->rows != 1 ||
      product->depth % kQuad != 0 || product->depth > kLongestRow ||
      product->depth * product->cols > kMostWeights ||
      op.inputs[MatMul::kSource].type() != Arithmetic::kFloat)
    return std::nullopt;
  for (const Operand& operand : op.inputs[MatMul::kWeights].operands()) {
    if (graph.values[operand.value].constant == nullptr) return std::nullopt;
  }
  Op row = op;
  row.primitive = RowProduct{{1, product->depth, {}}, product->cols};
  return row;
}

// The least power of two such that `view` keeps vectors whole and within blocks of that length.
std::optional<int64_t> BlockOf(const View& view) {
  constexpr int64_t kLongestBlock = 128;
  int64_t block = kQuad;
  for (int64_t col = 0; col < view.count(); ++col) {
    const int64_t partner = view.Address(col);
    if (partner != view.Address(col - col % kQuad) / kQuad * kQuad + col % kQuad)
      return std::nullopt;
    while (partner / block != col / block) block *= 2;
    if (block > kLongestBlock) return std::nullopt;
  }
  return block;
}

class RowProductFuser {
 public:
  RowProductFuser(Graph& graph, int max_bindings)
      : graph_(graph),
        usage_(graph),
        readers_(ReadersByValue(graph)),
        max_bindings_(max_bindings) {}

  // Both leave the ops that they have taken over dead.
  void MakePrologues() {
    for (Op& op : graph_.ops) MakePrologue(op);
  }
  void MakeEpilogues() {
    for (Op& op : graph_.ops) MakeEpilogue(op);
  }

 private:
  // Weights and the scales of blocks have bindings of their own, so that signatures share them.
  bool Fits(const Op& fused) const {
    const auto apart = static_cast<int>(std::ssize(fused.inputs[RowProduct::kWeights].operands()));
    return FitsOneKernel(graph_, fused, max_bindings_ - apart, kMostRowTerms);
  }

  // Whether `op`'s epilogue waits for another product of its own source: a gate.
  bool WaitsForSibling(const Op& op) const {
    const auto is_sibling = [&](const Operand& operand) {
      const int producer = usage_.Producer(operand);
      return producer >= 0 && graph_.ops[producer].primitive.index() == op.primitive.index() &&
             graph_.ops[producer].inputs.front() == op.inputs.front();
    };
    const auto* row = op.As<RowProduct>();
    return (row != nullptr ? row->partners.empty() : op.As<MatMul>() != nullptr) &&
           op.inputs.front().type() == Arithmetic::kFloat &&
           std::ranges::any_of(op.epilogue.operands(), is_sibling);
  }

  static bool IsOneRow(const Op& op) {
    const auto* reduce = op.As<RowReduce>();
    return reduce != nullptr && reduce->rows == 1 && op.inputs.front().type() == Arithmetic::kFloat;
  }

  // `row`, which is a RowReduce, computing the RowReduce that it reads for itself. That one then
  // runs beside the products, and not before them.
  Op WithRowBefore(const Op& row) const {
    for (const Operand& operand : row.epilogue.operands()) {
      const int producer = IsWholeFloats(graph_, operand) ? usage_.Producer(operand) : -1;
      if (producer < 0 || !IsOneRow(graph_.ops[producer])) continue;
      Op both = graph_.ops[producer];
      const Op& first = graph_.ops[producer];
      std::vector<Combine>& combines = std::get<RowReduce>(both.primitive).combines;
      std::vector<Expression> renumbered;
      for (const Combine combine : row.As<RowReduce>()->combines) {
        renumbered.push_back(
            Expression::Result(Arithmetic::kFloat, static_cast<int>(combines.size())));
        combines.push_back(combine);
      }
      std::vector<Expression> formulas = row.inputs;
      formulas.push_back(row.epilogue);
      for (int i = 0; i < std::ssize(formulas); ++i) {
        // A formula names only the reductions before it.
        const std::vector<Expression> earlier(renumbered.begin(), renumbered.begin() + i);
        const auto inlined = Inlining(formulas[i].OnResults(earlier), operand, first.epilogue);
        if (!inlined) return row;
        both.inputs.push_back(*inlined);
      }
      both.epilogue = std::move(both.inputs.back());
      both.inputs.pop_back();
      MergeOrigins(both, row);
      return combines.size() <= RowReduce::kMostReductions ? both : row;
    }
    return row;
  }

  // Each reader of `value`, with `row`, a Map or RowReduce, in place of its load.
  bool GiveToReaders(ValueId value, const Op& row) {
    std::vector<Op> fused;
    for (const int reader : readers_[value]) {
      std::optional<Op> product = AsRowProduct(graph_, graph_.ops[reader]);
      if (!product || product->inputs.size() > RowProduct::kFirstReduction ||
          product->inputs[RowProduct::kRow] != Expression::Load(graph_.Whole(value)))
        return false;
      product->inputs[RowProduct::kRow] = row.epilogue;
      product->inputs.insert(product->inputs.end(), row.inputs.begin(), row.inputs.end());
      if (const auto* reduce = row.As<RowReduce>())
        std::get<RowProduct>(product->primitive).row = *reduce;
      MergeOrigins(*product, row);
      if (!Fits(*product)) return false;
      fused.push_back(*std::move(product));
    }
    if (fused.empty() || std::ssize(fused) != usage_.Reads(value)) return false;
    for (size_t i = 0; i < fused.size(); ++i) graph_.ops[readers_[value][i]] = std::move(fused[i]);
    return true;
  }

  void MakePrologue(Op& op) {
    if (!IsWholeFloats(graph_, op.destination) || op.epilogue.StoresAtIndex()) return;
    const ValueId value = op.destination.value;
    if (op.As<Map>() != nullptr) {
      GiveToReaders(value, op);
    } else if (IsOneRow(op)) {
      if (!GiveToReaders(value, WithRowBefore(op))) GiveToReaders(value, op);
    } else if (WaitsForSibling(op)) {
      const Op gating = {.primitive = Map{},
                         .epilogue = op.epilogue.OnResult(Expression::Load(op.destination))};
      if (GiveToReaders(value, gating)) op.epilogue = Expression::Result(Arithmetic::kFloat);
    }
  }

  // `map` as the epilogue of `product`, all of whose readers are among its operands.
  std::optional<Op> WithEpilogue(Op product, const Op& map) const {
    RowProduct& row = std::get<RowProduct>(product.primitive);
    if (!row.partners.empty() || map.destination.view.count() != row.cols) return std::nullopt;
    Expression formula = map.epilogue;
    int reads = 0;
    for (const Operand& load : map.epilogue.operands()) {
      if (load.value != product.destination.value) continue;
      ++reads;
      const std::optional<int64_t> block = BlockOf(load.view);
      const std::optional<Expression> selected = product.epilogue.Select(load.view);
      const bool own = load.view.IsDense();
      if (!(block || own) || !selected || load.type != DataType::kFloat32) return std::nullopt;
      if (!own) {
        row.partners.push_back(load.view);
        row.block = std::max(row.block, *block);
      }
      const auto position =
          std::ranges::find(formula.operands(), load) - formula.operands().begin();
      const int result = own ? 0 : static_cast<int>(row.partners.size());
      formula =
          formula.Substitute(static_cast<int>(position),
                             selected->OnResult(Expression::Result(Arithmetic::kFloat, result)));
    }
    if (reads != usage_.Reads(product.destination.value) ||
        row.partners.size() > RowProduct::kMostPartners || row.cols % row.block != 0)
      return std::nullopt;
    product.epilogue = formula;
    product.destination = map.destination;
    MergeOrigins(product, map);
    if (!Fits(product)) return std::nullopt;
    return product;
  }

  void MakeEpilogue(Op& map) {
    if (map.As<Map>() == nullptr || map.widens) return;
    for (const Operand& operand : std::vector(map.epilogue.operands())) {
      const int producer = usage_.Producer(operand);
      if (producer < 0) continue;
      const std::optional<Op> product = AsRowProduct(graph_, graph_.ops[producer]);
      std::optional<Op> fused = product ? WithEpilogue(*product, map) : std::nullopt;
      if (!fused) continue;
      map = *std::move(fused);
      return;
    }
  }

  Graph& graph_;
  const Usage usage_;
  const std::vector<std::vector<int>> readers_;
  int max_bindings_;
};

}  // namespace

void FuseRowProducts(Graph& graph, int max_bindings) {
  RowProductFuser(graph, max_bindings).MakeEpilogues();
  RemoveDeadOps(graph);
  RowProductFuser(graph, max_bindings).MakePrologues();
  RemoveDeadOps(graph);
}

}  // namespace litegpu
