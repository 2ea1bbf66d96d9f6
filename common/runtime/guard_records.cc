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

GuardRecords::GuardRecords(std::span<const Dispatch> dispatches, int64_t alignment) {
  const auto add = [&](const Dispatch& dispatch) {
    guarded_.push_back({&dispatch, dispatch.guard.continues ? guarded_.back().offset : bytes_});
    if (!dispatch.guard.continues) bytes_ += RoundUp(RecordBytes(dispatch.guard), alignment);
  };
  for (const Dispatch& dispatch : dispatches) {
    firsts_.push_back(guarded_.size());
    if (dispatch.parts.empty()) add(dispatch);
    for (const Dispatch::Part& part : dispatch.parts) add(*part.dispatch);
  }
  firsts_.push_back(guarded_.size());
}

Range GuardRecords::RangeOf(size_t dispatch, size_t part, const Buffer* buffer) const {
  const Guarded& guarded = guarded_[firsts_[dispatch] + part];
  return {buffer, guarded.offset, RecordBytes(guarded.dispatch->guard)};
}

Words GuardRecords::Guarded::In(const std::byte* records) const {
  return {reinterpret_cast<const int32_t*>(records + offset),
          static_cast<size_t>(dispatch->guard.words())};
}

std::optional<GuardFailure> GuardRecords::FirstFailure(const std::byte* records, size_t end) const {
  for (const Guarded& guarded :
       std::span(guarded_).first(firsts_[std::min(end, firsts_.size() - 1)])) {
    if (const std::optional<GuardFailure::Kind> kind = Examine(guarded, records))
      return GuardFailure{*kind, guarded.dispatch->origins};
  }
  return std::nullopt;
}

std::optional<GuardFailure::Kind> GuardRecords::Examine(const Guarded& guarded,
                                                        const std::byte* records) const {
  const Guard& guard = guarded.dispatch->guard;
  const Words record = guarded.In(records);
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
  for (const Guarded& guarded : guarded_) {
    const Dispatch& dispatch = *guarded.dispatch;
    if (!dispatch.guard.narrowed || std::ranges::none_of(dispatch.bindings, writes)) continue;
    if (!SawOnlyZeros(guarded.In(records).subspan(Guard::kStoreFlags))) return false;
    known = true;
  }
  return known;
}

}  // namespace litegpu
