#ifndef LITEGPU_COMMON_BASE_MAPPED_PAGES_H_
#define LITEGPU_COMMON_BASE_MAPPED_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>

namespace litegpu {

// Pages of a shared mapping, as hosts make of a model's file. The process holds no copy of its own,
// so it can let go of them, and the next read finds the same bytes.
class MappedPages {
 public:
  MappedPages() = default;
  // The mapping must still be there.
  void Release() const;

 private:
  friend class SharedMappings;
  explicit MappedPages(std::span<const std::byte> pages) : pages_(pages) {}

  std::span<const std::byte> pages_;
};

// The read-only shared mappings that the process has when it is first asked.
class SharedMappings {
 public:
  // None if `bytes` are few, or lie anywhere else.
  MappedPages Around(std::span<const std::byte> bytes);

 private:
  // Each one's start, by its end.
  std::optional<std::map<uintptr_t, uintptr_t>> starts_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_MAPPED_PAGES_H_
