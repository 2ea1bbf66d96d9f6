#include "common/reference/reference.h"

#include <algorithm>
#include <vector>

#include <array>
#include "common/reference/arithmetic.h"
#include "common/reference/primitives.h"

namespace litegpu::reference {

namespace {

class Evaluator {
 public:
  Evaluator(const Expression& expression, DataOf data_of)
      : expression_(expression), values_(expression.terms().size()) {
    for (const Operand& operand : expression.operands()) data_.push_back(data_of(operand.value));
  }

  Number At(int64_t index, const std::array<Number, 2>& results = {}) {
    const std::vector<Term>& terms = expression_.terms();
    for (size_t i = 0; i < terms.size(); ++i) {
      const Term& term = terms[i];
      const auto [a, b, c] = term.arguments;
      if (term.opcode == Opcode::kLoad) {
        const Operand& operand = expression_.operands()[a];
        values_[i] = LoadElement(operand.type, data_[a], operand.view.Address(index));
      } else if (term.opcode == Opcode::kLiteral) {
        values_[i] = term.literal;
      } else if (term.opcode == Opcode::kResult) {
        values_[i] = results[a];
      } else {
        values_[i] =
            Calculate(term.opcode, terms[a].type, term.type, values_[a], values_[b], values_[c]);
      }
    }
    return values_.back();
  }

 private:
  const Expression& expression_;
  std::vector<const std::byte*> data_;
  std::vector<Number> values_;
};

// The first `count` elements of a formula, on `results` if it has any.
Array Evaluate(const Expression& expression, DataOf data_of, int64_t count,
               const Array& results = {}) {
  Evaluator evaluator(expression, data_of);
  Array elements(count);
  for (int64_t i = 0; i < count; ++i)
    elements[i] = evaluator.At(i, {results.empty() ? Number{} : results[i]});
  return elements;
}

Array Compute(const Primitive& primitive, const Op& op, DataOf data_of) {
  const Dims counts = InputCounts(primitive);
  std::vector<Array> inputs(counts.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = Evaluate(op.inputs[i], data_of, counts[i]);
  return RunPrimitive(primitive, op.inputs[0].type(), inputs);
}

// A fused op's first step, on its first two inputs, through its formula.
Array FirstStep(const Primitive& primitive, const Op& op, const Expression& formula,
                DataOf data_of) {
  const Array sums = Compute(primitive, op, data_of);
  return Evaluate(formula, data_of, std::ssize(sums), sums);
}

Array LastStep(const Primitive& primitive, const Array& source, const Expression& weights,
               DataOf data_of) {
  return RunPrimitive(
      primitive, weights.type(),
      {source, Evaluate(weights, data_of, InputCounts(primitive)[MatMul::kWeights])});
}

Array ResultsOf(const Op& op, DataOf data_of) {
  if (const auto* pair = op.As<PointwiseDepthwise>()) {
    const Array image =
        FirstStep(pair->pointwise, op, op.inputs[PointwiseDepthwise::kFormula], data_of);
    return LastStep(pair->depthwise, image, op.inputs[PointwiseDepthwise::kFilter], data_of);
  }
  if (const auto* pair = op.As<DepthwisePointwise>()) {
    const Array source =
        FirstStep(pair->depthwise, op, op.inputs[DepthwisePointwise::kFormula], data_of);
    return LastStep(pair->pointwise, source, op.inputs[DepthwisePointwise::kWeights], data_of);
  }
  if (const auto* attention = op.As<Attention>()) {
    const auto [batch, queries, depth, keys] = attention->scores;
    const Array shares =
        RunPrimitive(Normalize{Norm::kSoftmax, batch * queries, keys, 1}, Arithmetic::kFloat,
                     {FirstStep(attention->scores, op, op.inputs[Attention::kFormula], data_of)});
    return LastStep(MatMul{batch, queries, keys, attention->cols}, shares,
                    op.inputs[Attention::kValues], data_of);
  }
  return op.As<Map>() != nullptr ? Array() : Compute(op.primitive, op, data_of);
}

std::array<Number, 2> SumsOfRow(const Op& op, DataOf data_of, int64_t first, int64_t cols) {
  std::array<Number, 2> sums;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    Evaluator term(op.inputs[i], data_of);
    for (int64_t index = first; index < first + cols; ++index)
      sums[i].real += term.At(index, sums).real;
  }
  return sums;
}

}  // namespace

void RunOp(const Op& op, DataOf data_of, std::byte* destination) {
  const auto* rows = op.As<RowSums>();
  const Array computed = rows != nullptr ? Array() : ResultsOf(op, data_of);
  Evaluator epilogue(op.epilogue, data_of);
  const View& place = op.destination.view;
  std::array<Number, 2> results;
  for (int64_t index = 0, count = place.count(); index < count; ++index) {
    if (rows != nullptr && index % rows->cols == 0)
      results = SumsOfRow(op, data_of, index, rows->cols);
    if (!computed.empty()) results = {computed[index]};
    StoreElement(op.destination.type, destination, place.Address(index),
                 epilogue.At(index, results));
  }
}

absl::Status RunGraph(const Graph& graph, std::span<const std::byte* const> inputs,
                      std::span<std::byte* const> outputs) {
  std::vector<std::vector<std::byte>> written(graph.values.size());
  std::vector<const std::byte*> data(graph.values.size());
  for (size_t id = 0; id < data.size(); ++id) {
    if (graph.values[id].constant != nullptr) data[id] = graph.values[id].constant->data();
  }
  for (size_t i = 0; i < inputs.size(); ++i) data[graph.inputs[i]] = inputs[i];
  for (const Op& op : graph.ops) {
    const ValueId id = op.destination.value;
    written[id].resize(graph.values[id].bytes());
    data[id] = written[id].data();
    RunOp(op, [&](ValueId read) { return data[read]; }, written[id].data());
  }
  for (const RangeCheck& check : graph.checks)
    RETURN_IF_ERROR(RunCheck(check, graph.values[check.value], data[check.value]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::copy_n(data[graph.outputs[i]], graph.values[graph.outputs[i]].bytes(), outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace litegpu::reference
