#include "common/graph/caution.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace litegpu {

void Caution::Heed(const Trip& trip) {
  // Each trip costs a plan, and what has happened in several layers will happen in the rest.
  constexpr size_t kMostWideNodes = 2;
  if (trip.kind == Trip::Kind::kWinograd) {
    winograd_ = false;
  } else if (trip.kind == Trip::Kind::kUntame) {
    skipping_ = false;
  } else if (trip.origins.empty() || wide_nodes_.size() == kMostWideNodes) {
    any_halves_ = false;
  } else {
    wide_nodes_.push_back(trip.origins.back());
  }
}

void Caution::RuleOutHalves(const std::vector<int>& origins) {
  if (AllowsHalves(origins)) wide_nodes_.insert(wide_nodes_.end(), origins.begin(), origins.end());
}

bool Caution::AllowsHalves(const std::vector<int>& origins) const {
  return any_halves_ && std::ranges::find_first_of(origins, wide_nodes_) == origins.end();
}

}  // namespace litegpu
