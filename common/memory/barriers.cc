#include "common/memory/barriers.h"

#include <algorithm>

namespace litegpu {

namespace {

// Keeps the search linear; a GPU gains nothing from more launches at once.
constexpr size_t kMostPending = 256;

bool Conflict(const Launch::Binding& a, const Launch::Binding& b) {
  return (a.written || b.written) && Overlap(a.range, b.range);
}

}  // namespace

std::vector<bool> PlaceBarriers(const std::vector<Launch>& launches) {
  std::vector<bool> barriers;
  std::vector<Launch::Binding> pending;
  for (const Launch& launch : launches) {
    const bool wait =
        pending.size() > kMostPending ||
        std::ranges::find_first_of(launch.bindings, pending, Conflict) != launch.bindings.end();
    if (wait) pending.clear();
    barriers.push_back(wait);
    pending.insert(pending.end(), launch.bindings.begin(), launch.bindings.end());
  }
  return barriers;
}

}  // namespace litegpu
