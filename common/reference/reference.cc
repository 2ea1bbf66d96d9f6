#include "common/reference/reference.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "common/base/interrupt.h"
#include "common/reference/arithmetic.h"
#include "common/reference/primitives.h"

namespace litegpu::reference {

namespace {

Number Stored(DataType type, const Number& number) {
  std::array<std::byte, sizeof(int64_t)> element = {};
  StoreElement(type, element.data(), 0, number);
  return LoadElement(type, element.data(), 0);
}

class Evaluator {
 public:
  Evaluator(const Expression& expression, SourceOf source_of)
      : expression_(expression), values_(expression.terms().size()) {
    for (const Operand& operand : expression.operands()) {
      const Source source = source_of(operand);
      data_.push_back(source.data);
      formulas_.push_back(source.formula != nullptr
                              ? std::make_unique<Evaluator>(*source.formula, source_of)
                              : nullptr);
    }
  }

  Number At(int64_t index, std::span<const Number> results = {}) {
    const std::vector<Term>& terms = expression_.terms();
    for (size_t i = 0; i < terms.size(); ++i) {
      const Term& term = terms[i];
      const auto [a, b, c] = term.arguments;
      if (term.opcode == Opcode::kLoad) {
        values_[i] = Load(a, index);
      } else if (term.opcode == Opcode::kLoadIf) {
        values_[i] = values_[a].integer != 0 ? Load(b, index) : Number();
      } else if (term.opcode == Opcode::kStoreAt) {
        values_[i] = values_[a];
        displacement_ = values_[b].integer * term.literal.integer;
      } else if (term.opcode == Opcode::kLookUp) {
        const Operand& table = expression_.operands()[b];
        const int64_t entry = std::clamp<int64_t>(values_[a].integer, 0, term.literal.integer - 1);
        values_[i] = LoadElement(table.type, data_[b], table.view.offset() + entry);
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

  // How far past its place the last element is to be stored. If negative, it is not stored.
  int64_t displacement() const { return displacement_; }

 private:
  Number Load(int slot, int64_t index) {
    const Operand& operand = expression_.operands()[slot];
    const int64_t address = operand.view.Address(index);
    return formulas_[slot] != nullptr ? Stored(operand.type, formulas_[slot]->At(address))
                                      : LoadElement(operand.type, data_[slot], address);
  }

  const Expression& expression_;
  std::vector<const std::byte*> data_;
  std::vector<std::unique_ptr<Evaluator>> formulas_;
  std::vector<Number> values_;
  int64_t displacement_ = 0;
};

// The first `count` elements of a formula, on `results` if it has any.
Array Evaluate(const Expression& expression, SourceOf source_of, int64_t count,
               const Array& results = {}) {
  Evaluator evaluator(expression, source_of);
  Array elements(count);
  for (int64_t i = 0; i < count; ++i)
    elements[i] = evaluator.At(i, std::span(results).subspan(results.empty() ? 0 : i));
  return elements;
}

Array Compute(const Primitive& primitive, const Op& op, SourceOf source_of) {
  const Dims counts = InputCounts(primitive);
  std::vector<Array> inputs(counts.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = Evaluate(op.inputs[i], source_of, counts[i]);
  return RunPrimitive(primitive, op.inputs[0].type(), inputs);
}

// A fused op's first step, on its first two inputs, through its formula.
Array FirstStep(const Primitive& primitive, const Op& op, const Expression& formula,
                SourceOf source_of) {
  const Array sums = Compute(primitive, op, source_of);
  return Evaluate(formula, source_of, std::ssize(sums), sums);
}

Array LastStep(const Primitive& primitive, const Array& source, const Expression& weights,
               SourceOf source_of) {
  return RunPrimitive(
      primitive, weights.type(),
      {source, Evaluate(weights, source_of, InputCounts(primitive)[MatMul::kWeights])});
}

// It evaluates only the elements that it picks, as a table can be far larger than the result.
Array Pick(const Gather& gather, const Op& op, SourceOf source_of) {
  Evaluator table(op.inputs[0], source_of);
  const Array indices = Evaluate(op.inputs[1], source_of, gather.batch * gather.count);
  Array picked;
  for (int64_t list = 0; list < gather.batch * gather.outer; ++list) {
    for (int64_t i = 0; i < gather.count; ++i) {
      const int64_t row = std::clamp<int64_t>(
          indices[list / gather.outer * gather.count + i].integer, 0, gather.length - 1);
      for (int64_t col = 0; col < gather.inner; ++col)
        picked.push_back(table.At((list * gather.length + row) * gather.inner + col));
    }
  }
  return picked;
}

// Likewise, it evaluates only the matrices that it names.
Array PickAndMultiply(const GatherMatMul& gathered, const Op& op, SourceOf source_of) {
  using enum GatherMatMul::Input;
  const auto [batch, rows, depth, cols] = gathered.product;
  const Array indices = Evaluate(op.inputs[kIndices], source_of, batch);
  Evaluator source(op.inputs[kSource], source_of);
  Evaluator weights(op.inputs[kWeights], source_of);
  std::vector<Array> operands = {Array(rows * depth), Array(depth * cols)};
  Array results(batch * rows * cols);
  for (int64_t item = 0; item < batch; ++item) {
    const int64_t matrix = indices[item].integer;
    if (matrix < 0 || matrix >= gathered.matrices) continue;
    for (int64_t i = 0; i < rows * depth; ++i)
      operands[kSource][i] = source.At(item * rows * depth + i);
    for (int64_t i = 0; i < depth * cols; ++i)
      operands[kWeights][i] = weights.At(matrix * depth * cols + i);
    std::ranges::copy(RunPrimitive(MatMul{1, rows, depth, cols}, Arithmetic::kFloat, operands),
                      results.begin() + item * rows * cols);
  }
  return results;
}

Array OfLayers(const SmallLayers& layers, const Op& op, SourceOf source_of) {
  using enum SmallLayers::Input;
  Array source = FirstStep(layers.sum, op, op.inputs[kPooled], source_of);
  if (layers.hidden) {
    const Array sums = LastStep(*layers.hidden, source, op.inputs[kHiddenWeights], source_of);
    source = Evaluate(op.inputs[kHidden], source_of, std::ssize(sums), sums);
  }
  return LastStep(layers.last, source, op.inputs[kWeights], source_of);
}

Array OfGates(const GatedProduct& gated, const Op& op, SourceOf source_of) {
  using enum GatedProduct::Input;
  const Array gates = FirstStep(gated.product, op, op.inputs[kGates], source_of);
  const int64_t cols = gated.gate_cols();
  Evaluator state(op.inputs.back(), source_of);
  Evaluator output(op.inputs[kOutput], source_of);
  Array outputs;
  for (int64_t index = 0; index < gated.product.rows * cols; ++index) {
    Array results;
    for (int gate = 0; gate < gated.gates; ++gate)
      results.push_back(gates[(index / cols * gated.gates + gate) * cols + index % cols]);
    if (op.state) results.push_back(state.At(index, results));
    outputs.push_back(output.At(index, results));
  }
  return outputs;
}

// An op that computes only the state of `gated`.
Op StateOf(Op gated, const Operand& state) {
  gated.inputs.erase(gated.inputs.begin() + GatedProduct::kOutput);
  gated.destination = state;
  gated.state.reset();
  return gated;
}

Array ReductionsOfRow(const RowReduce& reduce, std::span<const Expression> terms,
                      SourceOf source_of, int64_t row) {
  Array results;
  for (size_t i = 0; i < terms.size(); ++i) {
    Evaluator term(terms[i], source_of);
    Array elements(reduce.cols);
    for (int64_t col = 0; col < reduce.cols; ++col)
      elements[col] = term.At(row * reduce.cols + col, results);
    results.push_back(
        RunPrimitive(Reduce{reduce.combines[i], 1, reduce.cols, 1}, terms[i].type(), {elements})
            .front());
  }
  return results;
}

Array OfRow(const RowProduct& product, const Op& op, SourceOf source_of) {
  const Array reductions = ReductionsOfRow(
      product.row, std::span(op.inputs).subspan(RowProduct::kFirstReduction), source_of, 0);
  Evaluator formula(op.inputs[RowProduct::kRow], source_of);
  Array row;
  for (int64_t k = 0; k < product.row.cols; ++k) row.push_back(formula.At(k, reductions));
  return LastStep(product.product(), row, op.inputs[RowProduct::kWeights], source_of);
}

Array ResultsOf(const Op& op, SourceOf source_of) {
  if (const auto* layers = op.As<SmallLayers>()) return OfLayers(*layers, op, source_of);
  if (const auto* gated = op.As<GatedProduct>()) return OfGates(*gated, op, source_of);
  if (const auto* product = op.As<RowProduct>()) return OfRow(*product, op, source_of);
  if (const auto* gather = op.As<Gather>()) return Pick(*gather, op, source_of);
  if (const auto* gathered = op.As<GatherMatMul>())
    return PickAndMultiply(*gathered, op, source_of);
  if (const auto* pair = op.As<ConvolutionPair>()) {
    const Array image = FirstStep(pair->first, op, op.inputs[ConvolutionPair::kFormula], source_of);
    return LastStep(pair->second, image, op.inputs[ConvolutionPair::kSecondWeights], source_of);
  }
  if (const auto* attention = op.As<Attention>()) {
    const auto [batch, queries, depth, keys] = attention->scores;
    const Array shares =
        RunPrimitive(Normalize{Norm::kSoftmax, batch * queries, keys, 1}, Arithmetic::kFloat,
                     {FirstStep(attention->scores, op, op.inputs[Attention::kFormula], source_of)});
    return LastStep(MatMul{batch, queries, keys, attention->cols}, shares,
                    op.inputs[Attention::kValues], source_of);
  }
  return op.As<Map>() != nullptr ? Array() : Compute(op.primitive, op, source_of);
}

// Runs the steps from `begin` to `end`. `control` gives the present value of a loop's control.
absl::Status RunSteps(size_t begin, size_t end, std::span<const Loop> loops,
                      absl::FunctionRef<void(size_t)> run,
                      absl::FunctionRef<int64_t(const Loop&)> control) {
  return WalkSteps(begin, end, loops, run, [&](const Loop& loop) {
    const InterruptWatch interrupt;
    const int64_t count = loop.kind == Loop::Kind::kCounted ? control(loop) : loop.iterations;
    for (int64_t iteration = 0;
         loop.kind == Loop::Kind::kConditional ? control(loop) != 0 : iteration < count;
         ++iteration) {
      RETURN_IF_ERROR(interrupt.Check());
      RETURN_IF_ERROR(RunSteps(loop.begin, loop.end, loop.inner, run, control));
    }
    return absl::OkStatus();
  });
}

}  // namespace

Number ValueOf(const Expression& formula) {
  return Evaluator(formula, [](const Operand&) { return Source(); }).At(0);
}

void RunOp(const Op& op, SourceOf source_of, std::byte* destination) {
  const auto* rows = op.As<RowReduce>();
  const auto* product = op.As<RowProduct>();
  const Array computed = rows != nullptr ? Array() : ResultsOf(op, source_of);
  Evaluator epilogue(op.epilogue, source_of);
  const View& place = op.destination.view;
  Array results;
  for (int64_t index = 0, count = place.count(); index < count; ++index) {
    if (rows != nullptr && index % rows->cols == 0)
      results = ReductionsOfRow(*rows, op.inputs, source_of, index / rows->cols);
    if (!computed.empty()) results.assign(1, computed[index]);
    if (product != nullptr) {
      for (const View& partner : product->partners)
        results.push_back(computed[partner.Address(index)]);
    }
    const Number value = epilogue.At(index, results);
    if (epilogue.displacement() < 0) continue;
    StoreElement(op.destination.type, destination, place.Address(index) + epilogue.displacement(),
                 value);
  }
}

int64_t HeldElements(const Op& op) {
  const Dims counts = InputCounts(op.primitive);
  return std::reduce(counts.begin(), counts.end());
}

absl::Status RunGraph(const Graph& graph, std::span<const std::byte* const> inputs,
                      std::span<std::byte* const> outputs) {
  std::vector<std::vector<std::byte>> written(graph.values.size());
  std::vector<const std::byte*> data(graph.values.size());
  for (size_t id = 0; id < data.size(); ++id) {
    if (graph.values[id].constant != nullptr) data[id] = graph.values[id].constant->data();
  }
  for (size_t i = 0; i < inputs.size(); ++i) data[graph.inputs[i]] = inputs[i];
  const auto run = [&](const Op& op) {
    const ValueId id = op.destination.value;
    written[id].resize(graph.values[id].bytes());
    data[id] = written[id].data();
    RunOp(op, [&](const Operand& read) { return Source{data[read.value]}; }, written[id].data());
  };
  const auto run_step = [&](size_t step) {
    const Op& op = graph.ops[step];
    if (op.state) run(StateOf(op, *op.state));
    run(op);
  };
  RETURN_IF_ERROR(RunSteps(0, graph.ops.size(), graph.loops, run_step, [&](const Loop& loop) {
    return LoadElement(DataType::kInt32, data[loop.control], 0).integer;
  }));
  for (const RangeCheck& check : graph.checks)
    RETURN_IF_ERROR(RunCheck(check, graph.values[check.value], data[check.value]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::copy_n(data[graph.outputs[i]], graph.values[graph.outputs[i]].bytes(), outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace litegpu::reference
