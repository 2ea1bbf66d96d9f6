#include "common/runtime/concurrency.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace litegpu {

namespace {

// Knows when each part of each value is written. Each element is written once, so no write waits
// for another.
class WriteLevels {
 public:
  explicit WriteLevels(const Graph& graph) : writes_(graph.values.size()) {}

  int LastBefore(const Operand& read) const {
    // It keeps the work linear for a concatenation of thousands.
    constexpr size_t kMostCompared = 16;
    const Writes& writes = writes_[read.value];
    if (writes.parts.size() < 2 || writes.parts.size() > kMostCompared) return writes.last;
    int last = -1;
    for (const auto& [part, level] : writes.parts) {
      if (part.type != read.type || part.view.MayOverlap(read.view)) last = std::max(last, level);
    }
    return last;
  }

  bool IsNew(ValueId value) const { return writes_[value].parts.empty(); }

  void Add(const Operand& written, int level) {
    Writes& writes = writes_[written.value];
    writes.parts.emplace_back(written, level);
    writes.last = std::max(writes.last, level);
  }

 private:
  struct Writes {
    std::vector<std::pair<Operand, int>> parts;
    int last = -1;
  };

  std::vector<Writes> writes_;
};

// The same for the scratch tensors of kernels, which later ops may share.
class ScratchLevels {
 public:
  explicit ScratchLevels(const Graph& graph) : ready_(graph.values.size(), 0) {
    for (const Op& op : graph.ops) {
      ready_[op.destination.value].reset();
      if (op.state) ready_[op.state->value].reset();
    }
  }

  // Gives the first level from `level` on at which `dispatch` can run.
  int Place(const Dispatch& dispatch, int level) {
    for (const Dispatch::Binding& binding : dispatch.bindings) {
      if (binding.is_tensor()) level = std::max(level, ready_[binding.value].value_or(0));
    }
    for (const Dispatch::Binding& binding : dispatch.bindings) {
      if (binding.is_tensor() && binding.written && ready_[binding.value])
        ready_[binding.value] = level + 1;
    }
    return level;
  }

 private:
  // Nothing for the ops' own results.
  std::vector<std::optional<int>> ready_;
};

}  // namespace

std::vector<std::vector<Dispatch>> IndependentLevels(const Graph& graph,
                                                     std::span<const size_t> positions,
                                                     std::vector<Dispatch> dispatches) {
  // These bound the memory that results take for being made early.
  constexpr int kFarthestMove = 8;
  constexpr int64_t kMostLevelBytes = 8 << 20;
  std::vector<std::vector<Dispatch>> levels;
  std::vector<int64_t> level_bytes;
  WriteLevels written(graph);
  ScratchLevels scratch(graph);
  // By resident buffer, the level after its last read. An update in place must wait for that.
  std::map<int, int> free_from;
  // The parts of a long dispatch must stay in a row, so nothing moves in among them.
  int first_open = 0;
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    const Op& op = graph.ops[index];
    const auto own =
        std::span(dispatches).subspan(positions[index], positions[index + 1] - positions[index]);
    const auto count = static_cast<int>(levels.size());
    const bool is_long =
        std::ranges::any_of(own, [](const Dispatch& one) { return one.guard.continues; });
    int level = is_long ? count : std::max(count - kFarthestMove, first_open);
    op.ForEachRead(
        [&](const Operand& read) { level = std::max(level, written.LastBefore(read) + 1); });
    const Value& result = graph.values[op.destination.value];
    if (result.resident) level = std::max(level, free_from[*result.resident]);
    const int64_t bytes =
        written.IsNew(op.destination.value) && !result.resident ? result.bytes() : 0;
    while (level < count && bytes > 0 && level_bytes[level] + bytes > kMostLevelBytes) ++level;
    for (Dispatch& dispatch : own) {
      level = scratch.Place(dispatch, level);
      if (level == std::ssize(levels)) {
        levels.emplace_back();
        level_bytes.push_back(0);
      }
      level_bytes[level] += bytes;
      levels[level++].push_back(std::move(dispatch));
    }
    written.Add(op.destination, level - 1);
    if (op.state) written.Add(*op.state, level - 1);
    op.ForEachRead([&](const Operand& read) {
      if (const std::optional<int>& place = graph.values[read.value].resident)
        free_from[*place] = std::max(free_from[*place], level);
    });
    if (is_long) first_open = level;
  }
  return levels;
}

}  // namespace litegpu
