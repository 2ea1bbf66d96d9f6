#include "common/runtime/concurrency.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

namespace litegpu {

void GroupIndependentDispatches(const Graph& graph, std::vector<Dispatch>& dispatches) {
  // These bound the memory that results take for being made early.
  constexpr int kFarthestMove = 8;
  constexpr int64_t kMostLevelBytes = 8 << 20;
  // The parts of a long dispatch must stay in a row, and leave no GPU idle.
  if (std::ranges::any_of(dispatches, [](const Dispatch& one) { return one.guard.continues; }))
    return;

  struct Uses {
    int written = -1;
    int read = -1;
  };
  // An output that is updated in place has its input's buffer.
  std::vector<Uses> of_values(graph.values.size());
  std::map<int, Uses> of_residents;
  const auto uses_of = [&](ValueId value) -> Uses& {
    const std::optional<int>& resident = graph.values[value].resident;
    return resident ? of_residents[*resident] : of_values[value];
  };
  struct Level {
    std::vector<Dispatch> dispatches;
    int64_t bytes = 0;
  };
  std::vector<Level> levels;
  for (Dispatch& dispatch : dispatches) {
    const auto count = static_cast<int>(levels.size());
    int level = std::max(count - kFarthestMove, 0);
    int64_t bytes = 0;
    for (const Dispatch::Binding& binding : dispatch.bindings) {
      if (!binding.is_tensor()) continue;
      const Uses& uses = uses_of(binding.value);
      level = std::max({level, uses.written + 1, binding.written ? uses.read + 1 : 0});
      const Value& value = graph.values[binding.value];
      if (binding.written && !value.resident) bytes += value.bytes();
    }
    while (level < count && levels[level].bytes + bytes > kMostLevelBytes) ++level;
    for (const Dispatch::Binding& binding : dispatch.bindings) {
      if (!binding.is_tensor()) continue;
      Uses& uses = uses_of(binding.value);
      int& last = binding.written ? uses.written : uses.read;
      last = std::max(last, level);
    }
    dispatch.concurrent = level < count;
    if (level == count) levels.emplace_back();
    levels[level].bytes += bytes;
    levels[level].dispatches.push_back(std::move(dispatch));
  }
  dispatches.clear();
  for (Level& level : levels) std::ranges::move(level.dispatches, std::back_inserter(dispatches));
}

}  // namespace litegpu
