#include "common/runtime/weight_store.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "common/base/integers.h"

namespace litegpu {

absl::StatusOr<std::vector<std::vector<WeightStore::Resident>>> WeightStore::Place(
    const std::vector<Dispatch>& dispatches, const Limits& limits) {
  // Few device allocations, none so large that it is hard to find.
  const int64_t batch_bytes = std::min(int64_t{64} << 20, limits.buffer_bytes);
  const std::lock_guard lock(mutex_);
  if (entries_.size() > 2 * entries_in_use_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.buffer.expired(); });
    entries_in_use_ = entries_.size();
  }

  std::vector<std::shared_ptr<const Buffer>> held;
  std::vector<Batch> batches;
  std::set<Digest> seen;
  for (const Dispatch& dispatch : dispatches) {
    for (const PackedConstants& constants : dispatch.constants) {
      const Digest key = constants.Key();
      if (constants.bytes() == 0 || !seen.insert(key).second) continue;
      const auto entry = entries_.find(key);
      if (entry != entries_.end() && held.emplace_back(entry->second.buffer.lock()) != nullptr)
        continue;
      const int64_t bytes = RoundUp(constants.bytes(), limits.alignment);
      if (batches.empty() || batches.back().bytes + bytes > batch_bytes) batches.emplace_back();
      Batch& batch = batches.back();
      batch.constants[std::exchange(batch.bytes, batch.bytes + bytes)] = &constants;
    }
  }
  for (const Batch& batch : batches) {
    ASSIGN_OR_RETURN(held.emplace_back(), Upload(batch));
  }

  std::vector<std::vector<Resident>> places;
  for (const Dispatch& dispatch : dispatches) {
    places.emplace_back();
    for (const PackedConstants& constants : dispatch.constants) {
      Resident& resident = places.back().emplace_back();
      if (constants.bytes() == 0) continue;
      const Entry& entry = entries_.at(constants.Key());
      resident.buffer = entry.buffer.lock();
      resident.range = {resident.buffer.get(), entry.offset, constants.bytes()};
    }
  }
  return places;
}

absl::StatusOr<std::shared_ptr<const Buffer>> WeightStore::Upload(const Batch& batch) {
  const auto contents = [&](int64_t offset, std::span<std::byte> part) {
    std::ranges::fill(part, std::byte{0});
    for (const auto& [start, constants] : batch.constants) constants->Pack(offset - start, part);
  };
  ASSIGN_OR_RETURN(std::shared_ptr<const Buffer> buffer, device_.Allocate(batch.bytes, contents));
  // Other models would find these bytes under the digest of the old ones.
  for (const auto& [start, constants] : batch.constants) {
    if (constants->HaveChanged())
      return absl::FailedPreconditionError("the model's weights have changed since it was loaded");
  }
  for (const auto& [start, constants] : batch.constants)
    entries_[constants->Key()] = {buffer, start};
  uploaded_bytes_ += batch.bytes;
  return buffer;
}

int64_t WeightStore::uploaded_bytes() {
  const std::lock_guard lock(mutex_);
  return uploaded_bytes_;
}

}  // namespace litegpu
