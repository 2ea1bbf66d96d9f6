#include "common/runtime/guard_records.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "common/base/integers.h"
#include "common/codegen/guard.h"

namespace litegpu {

namespace {

using Words = std::span<const int32_t>;

int64_t RecordBytes(const Guard& guard) {
  constexpr int64_t kWidestView = 16;
  return RoundUp(guard.words() * int64_t{sizeof(int32_t)}, kWidestView);
}

bool SawOnlyZeros(Words flags) {
  return flags[Guard::kTiny] == 0 && flags[Guard::kOrdinary] == 0 && flags[Guard::kHuge] == 0;
}

std::optional<GuardFailure::Kind> LeftHalfRange(Words flags) {
  if (flags[Guard::kHuge] != 0) return GuardFailure::Kind::kOverflow;
  if (flags[Guard::kTiny] != 0 && flags[Guard::kOrdinary] == 0)
    return GuardFailure::Kind::kUnderflow;
  return std::nullopt;
}

// All of a tile's results have a rounding error in proportion to its patch's peak. So the
// highest peak must be near those of most patches that are not 0, and of an eighth of all.
bool HasOutlier(Words record) {
  constexpr int kMostDoublings = 7;
  constexpr int kMantissaBits = 23;
  int highest = Guard::kExponents - 1;
  while (highest > 0 && record[highest] == 0) --highest;
  const Words samples = record.subspan(Guard::kExponents);
  const auto near = std::ranges::count_if(
      samples, [&](int32_t peak) { return (peak >> kMantissaBits) + kMostDoublings >= highest; });
  const auto zeros = std::ranges::count(samples, 0);
  return 2 * near < std::ssize(samples) - zeros || 8 * near < std::ssize(samples);
}

}  // namespace

GuardRecords::GuardRecords(std::span<const Dispatch> dispatches, int64_t alignment)
    : dispatches_(dispatches) {
  for (const Dispatch& dispatch : dispatches) {
    offsets_.push_back(dispatch.guard.continues ? offsets_.back() : bytes_);
    if (!dispatch.guard.continues) bytes_ += RoundUp(RecordBytes(dispatch.guard), alignment);
  }
}

Range GuardRecords::RangeOf(size_t dispatch, const Buffer* buffer) const {
  return {buffer, offsets_[dispatch], RecordBytes(dispatches_[dispatch].guard)};
}

Words GuardRecords::RecordOf(size_t dispatch, const std::byte* records) const {
  return {reinterpret_cast<const int32_t*>(records + offsets_[dispatch]),
          static_cast<size_t>(dispatches_[dispatch].guard.words())};
}

std::optional<GuardFailure> GuardRecords::FirstFailure(const std::byte* records, size_t end) const {
  for (size_t i = 0; i < std::min(end, dispatches_.size()); ++i) {
    if (const std::optional<GuardFailure::Kind> kind = Examine(i, records))
      return GuardFailure{*kind, dispatches_[i].origins};
  }
  return std::nullopt;
}

std::optional<GuardFailure::Kind> GuardRecords::Examine(size_t dispatch,
                                                        const std::byte* records) const {
  const Guard& guard = dispatches_[dispatch].guard;
  const Words record = RecordOf(dispatch, records);
  if (record.empty()) return std::nullopt;
  if (guard.sampled_patches > 0)
    return HasOutlier(record) ? std::optional(GuardFailure::Kind::kWinograd) : std::nullopt;

  const Words sums = record.subspan(Guard::kSumFlags);
  if (guard.sums == Guard::Sums::kWinograd && sums[Guard::kHuge] != 0)
    return GuardFailure::Kind::kWinograd;
  if (guard.sums == Guard::Sums::kInRange && sums[Guard::kHuge] != 0)
    return GuardFailure::Kind::kOutOfRange;
  if (guard.sums == Guard::Sums::kHalf) {
    if (const std::optional<GuardFailure::Kind> kind = LeftHalfRange(sums)) return kind;
    // Every product may have been flushed.
    if (SawOnlyZeros(sums) && !IsKnownToBeZero(guard.source, records))
      return GuardFailure::Kind::kUnderflow;
  }
  return LeftHalfRange(record.subspan(Guard::kStoreFlags));
}

bool GuardRecords::IsKnownToBeZero(ValueId value, const std::byte* records) const {
  const auto writes = [&](const Dispatch::Binding& binding) {
    return binding.written && binding.value == value;
  };
  bool known = false;
  for (size_t i = 0; i < dispatches_.size(); ++i) {
    if (!dispatches_[i].guard.narrowed || std::ranges::none_of(dispatches_[i].bindings, writes))
      continue;
    if (!SawOnlyZeros(RecordOf(i, records).subspan(Guard::kStoreFlags))) return false;
    known = true;
  }
  return known;
}

}  // namespace litegpu
