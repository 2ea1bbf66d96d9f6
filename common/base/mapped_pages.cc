#include "common/base/mapped_pages.h"

#include <algorithm>

#include "common/os/os.h"

namespace litegpu {

void MappedPages::Release() const {
  if (!pages_.empty()) os::ReleasePages(pages_);
}

MappedPages SharedMappings::Around(std::span<const std::byte> bytes) {
  constexpr size_t kFewBytes = 16 << 10;
  // A read maps its neighbours too, up to a huge page.
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes.size() < kFewBytes) return {};
  if (!starts_) starts_ = os::SharedMappings();
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t last = first + bytes.size() - 1;
  const auto mapping = starts_->upper_bound(last);
  if (mapping == starts_->end() || mapping->second > first) return {};
  const uintptr_t start = std::max(first / kHugePage * kHugePage, mapping->second);
  const uintptr_t end = std::min((last / kHugePage + 1) * kHugePage, mapping->first);
  return MappedPages({bytes.data() - (first - start), end - start});
}

}  // namespace litegpu
