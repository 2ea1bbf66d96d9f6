#include "common/passes/decoding.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/passes/usage.h"

namespace litegpu {
namespace {

// The length of a half, if `first` and `second` write the two halves of each row of their value.
std::optional<int64_t> HalfLength(const Graph& graph, const Operand& first, const Operand& second) {
  const Value& value = graph.values[first.value];
  const int64_t half = second.view.offset();
  if (half <= 0 || value.count % (2 * half) != 0 || first.type != value.type ||
      second.type != value.type)
    return std::nullopt;
  const View::Dimensions dimensions = {{value.count / (2 * half), 2 * half}, {half, 1}};
  return first.view == View(0, dimensions) && second.view == View(half, dimensions)
             ? std::optional(half)
             : std::nullopt;
}

// Then each half's loads serve the other too.
bool ReadTheSameTensors(const Graph& graph, const Op& first, const Op& second) {
  const auto tensors = [&](const Op& op) {
    std::set<ValueId> values;
    op.ForEachRead([&](const Operand& operand) {
      if (graph.values[operand.value].constant == nullptr) values.insert(operand.value);
    });
    return values;
  };
  return !tensors(first).empty() && tensors(first) == tensors(second);
}

// 1 for each element of a row's first half, and 0 for the rest.
Expression InFirstHalf(Graph& graph, int64_t rows, int64_t half) {
  Operand flags = AddIntegers(graph, {1, 0});
  flags.view = View(0, {{rows, 0}, {2, 1}, {half, 0}});
  return Expression::Load(flags);
}

std::optional<Op> Joined(Graph& graph, const Op& first, const Op& second) {
  if (first.As<Map>() == nullptr || second.As<Map>() == nullptr ||
      first.epilogue.type() != second.epilogue.type() || !ReadTheSameTensors(graph, first, second))
    return std::nullopt;
  const std::optional<int64_t> half = HalfLength(graph, first.destination, second.destination);
  if (!half) return std::nullopt;
  const int64_t rows = first.destination.view.count() / *half;
  const View twice(0, {{rows, *half}, {2, 0}, {*half, 1}});
  const std::optional<Expression> left = first.epilogue.Select(twice);
  const std::optional<Expression> right = second.epilogue.Select(twice);
  if (!left || !right) return std::nullopt;
  Op joined = second;
  joined.epilogue = Expression::Apply(Opcode::kSelect, left->type(),
                                      {InFirstHalf(graph, rows, *half), *left, *right})
                        .WithoutRepeats();
  joined.destination = graph.Whole(first.destination.value);
  MergeOrigins(joined, first);
  return joined;
}

// Text that is equal for Maps that compute the same. Each op has its own copy of small constants.
std::string MeaningOf(const Graph& graph, const Op& map) {
  constexpr int64_t kMostComparedBytes = 1 << 16;
  std::string text = absl::StrCat(Name(map.destination.type), map.destination.view.ToString());
  const auto append = [&](const auto& plain) {
    text.append(reinterpret_cast<const char*>(&plain), sizeof(plain));
  };
  append(map.epilogue.terms().size());
  for (const Term& term : map.epilogue.terms()) {
    append(term.opcode);
    append(term.type);
    append(term.arguments);
    append(term.literal);
  }
  for (const Operand& operand : map.epilogue.operands()) {
    const Value& value = graph.values[operand.value];
    absl::StrAppend(&text, ";", Name(operand.type), operand.view.ToString());
    if (value.constant != nullptr && value.bytes() <= kMostComparedBytes) {
      text += '#';
      text += ToHex(value.constant->digest());
    } else {
      absl::StrAppend(&text, "%", operand.value);
    }
  }
  return text;
}

std::vector<int> FusibleInputs(const Op& op) {
  if (const auto* attention = op.As<Attention>(); attention != nullptr && IsDecoding(*attention))
    return {Attention::kKeys, Attention::kValues, Attention::kQueries};
  if (const auto* scatter = op.As<Scatter>(); scatter != nullptr && scatter->distinct)
    return {Scatter::kUpdates};
  return {};
}

}  // namespace

bool JoinHalves(Graph& graph, int max_bindings) {
  std::vector<std::vector<int>> writers(graph.values.size());
  for (int index = 0; index < std::ssize(graph.ops); ++index)
    writers[graph.ops[index].destination.value].push_back(index);
  std::vector<bool> erased(graph.ops.size());
  bool found = false;
  for (const std::vector<int>& pair : writers) {
    if (pair.size() != 2) continue;
    std::optional<Op> joined = Joined(graph, graph.ops[pair[0]], graph.ops[pair[1]]);
    if (!joined || !FitsOneKernel(graph, *joined, max_bindings)) continue;
    graph.ops[pair[1]] = *std::move(joined);
    erased[pair[0]] = true;
    found = true;
  }
  EraseOps(graph, erased);
  return found;
}

void ShareRepeatedMaps(Graph& graph) {
  // A shared result stays in memory until its last reader.
  constexpr int64_t kMostSharedElements = 1 << 20;
  std::vector<ValueId> stands_for(graph.values.size());
  std::iota(stands_for.begin(), stands_for.end(), 0);
  std::vector<bool> is_result(graph.values.size());
  for (const ValueId value : graph.Results()) is_result[value] = true;
  std::map<std::string, int> first_with;
  std::vector<bool> erased(graph.ops.size());
  for (int index = 0; index < std::ssize(graph.ops); ++index) {
    Op& op = graph.ops[index];
    op.ForEachOperand([&](Operand& operand) { operand.value = stands_for[operand.value]; });
    const ValueId value = op.destination.value;
    if (op.As<Map>() == nullptr || op.destination != graph.Whole(value) || is_result[value] ||
        graph.values[value].count > kMostSharedElements)
      continue;
    const auto [entry, is_new] = first_with.try_emplace(MeaningOf(graph, op), index);
    if (is_new) continue;
    Op& first = graph.ops[entry->second];
    stands_for[value] = first.destination.value;
    MergeOrigins(first, op);
    erased[index] = true;
  }
  EraseOps(graph, erased);
}

void FuseDecodingInputs(Graph& graph, int max_bindings) {
  const Usage usage(graph);
  for (Op& op : graph.ops) {
    for (const int slot : FusibleInputs(op)) {
      if (!op.inputs[slot].Is(Opcode::kLoad)) continue;
      const Operand operand = op.inputs[slot].operands().front();
      const int producer = usage.Reads(operand.value) == 1 ? usage.Producer(operand) : -1;
      if (producer < 0 || graph.ops[producer].As<Map>() == nullptr) continue;
      const Op& map = graph.ops[producer];
      // Storing as another type would round.
      const std::optional<Expression> formula = map.destination.type == DataType::kFloat32
                                                    ? map.epilogue.Select(operand.view)
                                                    : std::nullopt;
      if (!formula || formula->operands().empty()) continue;
      Op fused = op;
      fused.inputs[slot] = *formula;
      if (!FitsOneKernel(graph, fused, max_bindings)) continue;
      MergeOrigins(fused, map);
      op = std::move(fused);
    }
  }
}

}  // namespace litegpu
