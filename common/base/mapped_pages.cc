#include "common/base/mapped_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <locale>
#include <string>

namespace litegpu {

namespace {

// A line starts as "7f00a000-7f00c000 r--s".
std::map<uintptr_t, uintptr_t> ReadSharedMappings() {
  std::map<uintptr_t, uintptr_t> starts;
  std::ifstream maps("/proc/self/maps");
  maps.imbue(std::locale::classic());
  uintptr_t start = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string rights;
  while (maps >> std::hex >> start >> dash >> end >> rights) {
    if (rights == "r--s") starts[end] = start;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return starts;
}

}  // namespace

// This fails for locked pages, which then stay.
void MappedPages::Release() const {
  if (!pages_.empty()) madvise(const_cast<std::byte*>(pages_.data()), pages_.size(), MADV_DONTNEED);
}

MappedPages SharedMappings::Around(std::span<const std::byte> bytes) {
  constexpr size_t kFewBytes = 16 << 10;
  // A read maps its neighbours too, up to a huge page.
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes.size() < kFewBytes) return {};
  if (!starts_) starts_ = ReadSharedMappings();
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t last = first + bytes.size() - 1;
  const auto mapping = starts_->upper_bound(last);
  if (mapping == starts_->end() || mapping->second > first) return {};
  const uintptr_t start = std::max(first / kHugePage * kHugePage, mapping->second);
  const uintptr_t end = std::min((last / kHugePage + 1) * kHugePage, mapping->first);
  return MappedPages({bytes.data() - (first - start), end - start});
}

}  // namespace litegpu
