#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/decoding.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

class NormFuser {
 public:
  NormFuser(Graph& graph, int max_bindings)
      : graph_(graph),
        max_bindings_(max_bindings),
        usage_(graph),
        products_of_(graph.values.size()),
        homes_(graph.values.size()),
        is_result_(graph.values.size()),
        erased_(graph.ops.size()) {
    for (const ValueId value : graph.Results()) is_result_[value] = true;
    for (int index = 0; index < std::ssize(graph.ops); ++index) {
      if (const Op& op = graph.ops[index]; IsPart(op))
        products_of_[op.inputs[MatMul::kSource].operands().front().value].push_back(index);
    }
  }

  void Run() {
    for (int index = 0; index < std::ssize(graph_.ops); ++index) Fuse(index);
    EraseOps(graph_, erased_);
    for (Op& op : graph_.ops) op.ForEachOperand([&](Operand& operand) { Rehome(operand); });
  }

 private:
  // Where a part's results now are.
  struct Home {
    ValueId value;
    int64_t offset;
  };

  bool IsConstant(const Expression& expression) const {
    return std::ranges::all_of(expression.operands(), [&](const Operand& operand) {
      return graph_.values[operand.value].constant != nullptr;
    });
  }

  bool IsPart(const Op& op) const {
    // Any device can bind that many whole.
    constexpr int64_t kMostWeights = 1 << 26;
    const auto* product = op.As<MatMul>();
    if (product == nullptr || product->batch != 1 || product->rows != 1 ||
        product->depth * product->cols > kMostWeights)
      return false;
    const Expression& source = op.inputs[MatMul::kSource];
    const Expression& weights = op.inputs[MatMul::kWeights];
    return source.Is(Opcode::kLoad) && IsWholeFloats(graph_, source.operands().front()) &&
           !weights.operands().empty() && BitsOf(weights.operands().front().type) <= 8 &&
           IsConstant(weights) && op.epilogue.type() == Arithmetic::kFloat;
  }

  // Which operand of the second one's epilogue is the first one's only use.
  std::optional<int> GateOperand(const Op& gate, const Op& gated) const {
    const std::vector<Operand>& operands = gated.epilogue.operands();
    const auto found = std::ranges::find(operands, gate.destination);
    if (found == operands.end() || !IsWholeFloats(graph_, *found) ||
        usage_.Reads(found->value) != 1)
      return std::nullopt;
    return static_cast<int>(found - operands.begin());
  }

  // Its results can move to a place among others', and be computed early.
  bool CanStandBeside(const Op& op) const {
    constexpr int64_t kAlignment = 16;
    return IsWholeFloats(graph_, op.destination) && !is_result_[op.destination.value] &&
           op.destination.view.count() % kAlignment == 0 && IsConstant(op.epilogue);
  }

  Op Joined(const Op& norm, const std::vector<int>& parts) const {
    NormedProducts normed = {.depth = norm.As<RowSums>()->cols,
                             .sums = static_cast<int>(norm.inputs.size()),
                             .cols = {}};
    Op fused = {.primitive = {},
                .epilogue = Expression::Result(Arithmetic::kFloat),
                .destination = graph_.ops[parts.back()].destination,
                .origins = norm.origins};
    for (const int index : parts) {
      const Op& part = graph_.ops[index];
      normed.cols.push_back(part.As<MatMul>()->cols);
      fused.inputs.insert(fused.inputs.end(), {part.inputs[MatMul::kWeights], part.epilogue});
      MergeOrigins(fused, part);
    }
    fused.inputs.push_back(norm.epilogue);
    fused.inputs.insert(fused.inputs.end(), norm.inputs.begin(), norm.inputs.end());
    fused.primitive = normed;
    return fused;
  }

  void Fuse(int index) {
    const Op& norm = graph_.ops[index];
    const auto* sums = norm.As<RowSums>();
    if (sums == nullptr || sums->rows != 1 || !IsWholeFloats(graph_, norm.destination)) return;
    const std::vector<int>& parts = products_of_[norm.destination.value];
    if (parts.empty() || parts.size() > NormedProducts::kMostParts ||
        std::ssize(parts) != usage_.Reads(norm.destination.value))
      return;

    Op fused = Joined(norm, parts);
    const std::optional<int> gate =
        parts.size() == 2 ? GateOperand(graph_.ops[parts[0]], graph_.ops[parts[1]]) : std::nullopt;
    if (gate) {
      std::get<NormedProducts>(fused.primitive).gated = true;
      Expression& formula = fused.inputs[NormedProducts::formula(1)];
      formula = formula.Substitute(*gate, Expression::Result(Arithmetic::kFloat, 1));
    }
    const bool side_by_side = parts.size() > 1 && !gate;
    const auto can_stand_beside = [&](int part) { return CanStandBeside(graph_.ops[part]); };
    if ((side_by_side && !std::ranges::all_of(parts, can_stand_beside)) || !Fits(fused)) return;
    if (side_by_side) fused.destination = JoinResults(*fused.As<NormedProducts>(), parts);

    erased_[index] = true;
    for (const int part : parts) erased_[part] = true;
    const int place = side_by_side ? parts.front() : parts.back();
    graph_.ops[place] = std::move(fused);
    erased_[place] = false;
  }

  // Weights and the scales of blocks have bindings of their own, so that signatures share them.
  bool Fits(const Op& fused) const {
    const NormedProducts& normed = *fused.As<NormedProducts>();
    int apart = 0;
    for (int part = 0; part < normed.parts(); ++part) {
      for (const Operand& operand : fused.inputs[NormedProducts::weights(part)].operands())
        apart += graph_.values[operand.value].count > normed.cols[part] ? 1 : 0;
    }
    return FitsOneKernel(graph_, fused, max_bindings_ - apart);
  }

  Operand JoinResults(const NormedProducts& normed, const std::vector<int>& parts) {
    const ValueId all = graph_.AddValue({DataType::kFloat32, normed.OffsetOf(normed.parts())});
    for (int part = 0; part < normed.parts(); ++part)
      homes_[graph_.ops[parts[part]].destination.value] = Home{all, normed.OffsetOf(part)};
    return graph_.Whole(all);
  }

  void Rehome(Operand& operand) const {
    if (operand.value >= std::ssize(homes_)) return;
    const std::optional<Home>& home = homes_[operand.value];
    if (!home) return;
    // An operand may read the floats' bytes as another type.
    const int64_t offset = home->offset * BitsOf(DataType::kFloat32) / BitsOf(operand.type);
    operand = {home->value, operand.type,
               View(operand.view.offset() + offset, operand.view.dimensions())};
  }

  Graph& graph_;
  int max_bindings_;
  const Usage usage_;
  // These three go by the values that there were at first.
  std::vector<std::vector<int>> products_of_;
  std::vector<std::optional<Home>> homes_;
  std::vector<bool> is_result_;
  std::vector<bool> erased_;
};

}  // namespace

void FuseNormedProducts(Graph& graph, int max_bindings) { NormFuser(graph, max_bindings).Run(); }

}  // namespace litegpu
