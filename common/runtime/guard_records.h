#ifndef LITEGPU_COMMON_RUNTIME_GUARD_RECORDS_H_
#define LITEGPU_COMMON_RUNTIME_GUARD_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/codegen/dispatch.h"
#include "common/graph/precision_policy.h"

namespace litegpu {

// The records of a plan's guards, which lie in one buffer. Each launch binds only its own, so
// guards add no barriers.
class GuardRecords {
 public:
  // `dispatches` must outlive this.
  GuardRecords(std::span<const Dispatch> dispatches, int64_t alignment);

  int64_t bytes() const { return bytes_; }
  // Of the record of a guarded dispatch, or of a part of a fused one.
  Range RangeOf(size_t dispatch, size_t part, const Buffer* buffer) const;

  // The first guard that has failed in a run that left `records`. Others may only follow from it.
  // It looks only at the dispatches before `end`.
  std::optional<GuardFailure> FirstFailure(const std::byte* records, size_t end = SIZE_MAX) const;

 private:
  // A dispatch that has no parts, or one part.
  struct Guarded {
    std::span<const int32_t> In(const std::byte* records) const;

    const Dispatch* dispatch;
    int64_t offset;
  };

  std::optional<GuardFailure::Kind> Examine(const Guarded& guarded, const std::byte* records) const;
  bool IsKnownToBeZero(ValueId value, const std::byte* records) const;

  std::vector<Guarded> guarded_;
  // For each dispatch its first among those, and then their number.
  std::vector<size_t> firsts_;
  int64_t bytes_ = 0;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_GUARD_RECORDS_H_
