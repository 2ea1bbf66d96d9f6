#include "common/graph/precision_policy.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace litegpu {

void PrecisionPolicy::Deoptimize(const GuardFailure& failure) {
  // Each failure costs a plan, and what has happened in several layers will happen in the rest.
  constexpr size_t kMostWideNodes = 2;
  if (failure.kind == GuardFailure::Kind::kWinograd) {
    winograd_ = false;
  } else if (failure.kind == GuardFailure::Kind::kOutOfRange) {
    skipping_ = false;
  } else if (failure.origins.empty() || wide_nodes_.size() == kMostWideNodes) {
    any_halves_ = false;
  } else {
    wide_nodes_.push_back(failure.origins.back());
  }
}

void PrecisionPolicy::RuleOutHalves(const std::vector<int>& origins) {
  if (AllowsHalves(origins)) wide_nodes_.insert(wide_nodes_.end(), origins.begin(), origins.end());
}

bool PrecisionPolicy::AllowsHalves(const std::vector<int>& origins) const {
  return any_halves_ && std::ranges::find_first_of(origins, wide_nodes_) == origins.end();
}

}  // namespace litegpu
