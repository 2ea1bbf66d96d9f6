#include "common/graph/graph.h"
#include <map>

namespace litegpu {

std::vector<ValueId> Graph::Results() const {
  std::vector<ValueId> results = outputs;
  for (const RangeCheck& check : checks) results.push_back(check.value);
  return results;
}

std::vector<ValueId> Graph::ReadByHost() const {
  std::vector<ValueId> read = Results();
  ForEachLoop(loops, [&](const Loop& loop) {
    if (loop.kind != Loop::Kind::kFixed) read.push_back(loop.control);
  });
  return read;
}

absl::Status RunCheck(const RangeCheck& check, const Value& value, const std::byte* data) {
  for (int64_t i = 0; i < value.count; ++i) {
    const int64_t element = LoadElement(value.type, data, i).integer;
    if (element < check.least || element > check.most[i % check.most.size()]) {
      return WithCause(check.cause, absl::OutOfRangeError(check.message));
    }
  }
  return absl::OkStatus();
}

Operand AddIntegers(Graph& graph, const Dims& integers) {
  const int64_t count = std::ssize(integers);
  std::vector<std::byte> bytes(ByteCount(DataType::kInt32, count));
  for (int64_t i = 0; i < count; ++i)
    StoreElement(DataType::kInt32, bytes.data(), i, NumberOfInteger(integers[i]));
  return graph.Whole(
      graph.AddValue({DataType::kInt32, count, std::make_shared<Constant>(std::move(bytes))}));
}

Graph Isolate(const Graph& graph, Op op) {
  Graph alone;
  alone.dynamic_range_nodes = graph.dynamic_range_nodes;
  std::map<ValueId, ValueId> renamed;
  const ValueId written = op.destination.value;
  const ValueId state = op.state ? op.state->value : written;
  op.ForEachOperand([&](Operand& operand) {
    const Value& value = graph.values[operand.value];
    const auto [entry, fresh] = renamed.try_emplace(operand.value, alone.values.size());
    if (fresh)
      alone.AddValue({value.type, value.count, value.constant, std::nullopt, value.narrowed});
    if (fresh && value.constant == nullptr)
      (operand.value == written || operand.value == state ? alone.outputs : alone.inputs)
          .push_back(entry->second);
    operand.value = entry->second;
  });
  alone.ops.push_back(std::move(op));
  return alone;
}

Number Identity(Combine combine, Arithmetic type) {
  if (combine == Combine::kSum) return NumberOf(0);
  if (combine == Combine::kProduct) return NumberOf(1);
  const bool minimum = combine == Combine::kMin || combine == Combine::kArgMin;
  return minimum ? Highest(StorageOf(type)) : Lowest(StorageOf(type));
}

int ResultCount(const Primitive& primitive) {
  if (std::holds_alternative<RowReduce>(primitive)) return RowReduce::kMostReductions;
  return std::holds_alternative<RowProduct>(primitive) ? 1 + RowProduct::kMostPartners : 1;
}

Arithmetic ResultType(const Primitive& primitive, Arithmetic input) {
  const auto* pool = std::get_if<Pool>(&primitive);
  const auto* reduce = std::get_if<Reduce>(&primitive);
  const bool positions = std::holds_alternative<TopK>(primitive) ||
                         std::holds_alternative<Suppress>(primitive) ||
                         (pool != nullptr && GivesPosition(pool->combine)) ||
                         (reduce != nullptr && GivesPosition(reduce->combine));
  return positions ? Arithmetic::kInt : input;
}

}  // namespace litegpu
