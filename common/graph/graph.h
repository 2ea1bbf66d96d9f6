#ifndef LITEGPU_COMMON_GRAPH_GRAPH_H_
#define LITEGPU_COMMON_GRAPH_GRAPH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <algorithm>
#include <memory>
#include "common/base/status.h"
#include "common/graph/constant.h"
#include "common/graph/expression.h"
#include "common/graph/loop.h"
#include "common/graph/precision_policy.h"
#include "common/graph/primitives.h"

namespace litegpu {

// A buffer. Each element is written once, though several ops may each write a
// part, as for a concatenation. Only what a Loop carries is written again.
struct Value {
  int64_t bytes() const { return ByteCount(type, count); }

  DataType type = DataType::kFloat32;
  int64_t count = 0;
  ConstantPtr constant = nullptr;
  // For an input or output that stays on the device: its place in the list of buffers that a plan
  // is bound to. An output that has an input's place is updated in place.
  std::optional<int> resident = std::nullopt;
  // For such an output: a run that succeeds also copies it to the host.
  bool mirrored = false;
  // Is float16 where the model has float32, so a guard watches its range.
  bool narrowed = false;
  // A cache whose floats a guard keeps below kKnownRange, so that the masked ones need not be read.
  bool in_range = false;
  // A Loop writes it again.
  bool carried = false;
  // Under precision=fp16, why it stays float32. A literal.
  absl::string_view why_float32 = {};
};

// destination = epilogue(primitive(inputs))
struct Op {
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&primitive);
  }

  template <typename Visitor>
  void ForEachOperand(const Visitor& visit) {
    for (Expression& input : inputs) std::ranges::for_each(input.operands(), visit);
    std::ranges::for_each(epilogue.operands(), visit);
    visit(destination);
    if (state) visit(*state);
  }
  template <typename Visitor>
  void ForEachRead(const Visitor& visit) const {
    for (const Expression& input : inputs) {
      for (const Operand& operand : input.operands()) visit(operand);
    }
    for (const Operand& operand : epilogue.operands()) visit(operand);
  }

  Primitive primitive;
  std::vector<Expression> inputs = {};
  Expression epilogue;
  Operand destination;
  // The second destination of a GatedProduct.
  std::optional<Operand> state = std::nullopt;
  // A Map that widens narrow data, which each reader repeats as it loads.
  bool widens = false;
  // The nodes of the model that the op does the work of.
  std::vector<int> origins = {};
};

// Integers that must lie in a range for an inference to be valid. Kernels clamp
// what they read, and the host looks at these afterwards.
struct RangeCheck {
  ValueId value;
  // Element i must be from `least` to most[i % most.size()].
  int64_t least;
  Dims most;
  std::string message;
  // What its failure means.
  Cause cause = Cause::kBadValue;
};

// Ops in the order of execution, over dense inputs and outputs.
struct Graph {
  ValueId AddValue(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size()) - 1;
  }
  Operand Whole(ValueId id) const { return {id, values[id].type, View::Dense(values[id].count)}; }

  // The values that the host reads: outputs, then checked values.
  std::vector<ValueId> Results() const;
  // Those, and the controls of the loops.
  std::vector<ValueId> ReadByHost() const;

  std::vector<Value> values;
  std::vector<Op> ops;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<RangeCheck> checks;
  std::vector<Loop> loops;
  PrecisionPolicy policy;
  // The nodes whose float activations the host itself quantises, so that fp16 may too.
  std::vector<int> dynamic_range_nodes;
  // False for a graph that runs on made-up inputs, only to be timed.
  bool checks_guards = true;
};

// Fails with the check's cause and message if an element of `data` fails it.
absl::Status RunCheck(const RangeCheck& check, const Value& value, const std::byte* data);

// Adds a constant of int32.
Operand AddIntegers(Graph& graph, const Dims& integers);

// `op` as a graph of its own, with an input for each value that it reads.
Graph Isolate(const Graph& graph, Op op);

// What a combination of nothing gives.
Number Identity(Combine combine, Arithmetic type);

// How many results a kernel gives the epilogue of `primitive`.
int ResultCount(const Primitive& primitive);

// The arithmetic of what `primitive` computes from inputs of type `input`.
Arithmetic ResultType(const Primitive& primitive, Arithmetic input);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_GRAPH_GRAPH_H_
