// Converters spell a recurrent cell in many ways, so no spelling is matched. A product whose
// columns are read only as a few equal gates, by one or two maps, becomes a GatedProduct.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "common/passes/passes.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

constexpr int64_t kMostGatedRows = 16;
constexpr int64_t kMostGates = 4;
// How many ops may lie between a cell's two maps.
constexpr int kFarthestOutput = 32;

// `formula` with result i in place of its loads of parts[i], if it reads their values no other way.
std::optional<Expression> OnParts(Expression formula, const std::vector<Operand>& parts) {
  for (int result = 0; result < std::ssize(parts); ++result) {
    const auto position =
        std::ranges::find(formula.operands(), parts[result]) - formula.operands().begin();
    if (position < std::ssize(formula.operands()))
      formula = formula.Substitute(static_cast<int>(position),
                                   Expression::Result(Arithmetic::kFloat, result));
  }
  const bool others = std::ranges::find_first_of(formula.operands(), parts, {}, &Operand::value,
                                                 &Operand::value) != formula.operands().end();
  if (others || formula.type() != Arithmetic::kFloat) return std::nullopt;
  return formula;
}

// `output`, and `state` before it if there is one, are all that read `sums`.
std::optional<Op> AsGatedProduct(const Op& sums, const Op* state, const Op& output) {
  const MatMul& product = *sums.As<MatMul>();
  const int64_t count = output.destination.view.count();
  const int64_t gates = product.rows * product.cols / count;
  if (gates < 2 || gates > kMostGates || product.cols % gates != 0 ||
      gates * count != product.rows * product.cols)
    return std::nullopt;
  const GatedProduct gated = {product, static_cast<int>(gates)};
  std::vector<Operand> parts(gates, sums.destination);
  for (int gate = 0; gate < gates; ++gate) parts[gate].view = gated.Gate(gate);

  Op fused = output;
  std::optional<Expression> next_state;
  if (state != nullptr) {
    next_state = OnParts(state->epilogue, parts);
    if (!next_state || state->destination.view.count() != count) return std::nullopt;
    parts.push_back(state->destination);
    fused.state = state->destination;
    MergeOrigins(fused, *state);
  }
  const std::optional<Expression> result = OnParts(output.epilogue, parts);
  if (!result) return std::nullopt;
  fused.primitive = gated;
  fused.inputs = {sums.inputs[MatMul::kSource], sums.inputs[MatMul::kWeights], sums.epilogue,
                  *result};
  if (next_state) fused.inputs.push_back(*next_state);
  fused.epilogue = Expression::Result(Arithmetic::kFloat);
  MergeOrigins(fused, sums);
  return fused;
}

bool IsFewFloatRows(const Graph& graph, const Op& op) {
  const auto* product = op.As<MatMul>();
  return product != nullptr && product->batch == 1 && product->rows <= kMostGatedRows &&
         op.inputs[MatMul::kSource].type() == Arithmetic::kFloat &&
         IsWholeFloats(graph, op.destination);
}

// Whether the op at `from` could run at `to`, because none between them reads what it writes.
bool CanWait(const Graph& graph, int from, int to) {
  bool read = to - from > kFarthestOutput;
  for (int index = from + 1; index < to && !read; ++index) {
    graph.ops[index].ForEachRead([&](const Operand& operand) {
      read |= operand.value == graph.ops[from].destination.value;
    });
  }
  return !read;
}

}  // namespace

void FuseGates(Graph& graph, int max_bindings) {
  const Usage usage(graph);
  const std::vector<std::vector<int>> readers = ReadersByValue(graph);
  std::vector<bool> erased(graph.ops.size());
  const auto is_map = [&](int index) {
    const Op& op = graph.ops[index];
    return !erased[index] && op.As<Map>() != nullptr && op.destination.type == DataType::kFloat32;
  };
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const Op& sums = graph.ops[index];
    const std::vector<int>& maps = readers[sums.destination.value];
    if (!IsFewFloatRows(graph, sums) || maps.empty() || maps.size() > 2 ||
        !std::ranges::all_of(maps, is_map) || !CanWait(graph, maps.front(), maps.back()))
      continue;
    // FuseRowProducts saves the norm's dispatch, and often the gate's as well.
    const int before = usage.PrivateProducer(sums.inputs[MatMul::kSource]);
    if (maps.size() == 1 && sums.As<MatMul>()->rows == 1 && before >= 0 &&
        graph.ops[before].As<RowReduce>() != nullptr)
      continue;
    const Op* state = maps.size() == 2 ? &graph.ops[maps.front()] : nullptr;
    std::optional<Op> fused = AsGatedProduct(sums, state, graph.ops[maps.back()]);
    if (!fused || !FitsOneKernel(graph, *fused, max_bindings)) continue;
    erased[index] = true;
    erased[maps.front()] = state != nullptr;
    graph.ops[maps.back()] = *std::move(fused);
  }
  EraseOps(graph, erased);
}

}  // namespace litegpu
