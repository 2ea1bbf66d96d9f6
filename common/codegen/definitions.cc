#include "common/codegen/definitions.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace litegpu {

void Definitions::Define(absl::string_view name, const absl::AlphaNum& value) {
  absl::StrAppend(&text_, "#define ", name, " ", value, "\n");
}

std::string Definitions::Size(absl::string_view name, int64_t value, Specialize when) {
  NamedSize size = {std::string(name), static_cast<int32_t>(value),
                    /*passed=*/when == Specialize::kAsChosen ? !specializes_ : for_any_size()};
  if (when == Specialize::kAlways) {
    text_ += size.Definition();
  } else {
    sizes_.push_back(std::move(size));
  }
  return std::string(name);
}

std::string Definitions::Divisor(absl::string_view name, int64_t value) {
  return Size(name, value, SpecializeIf(for_any_size() ? !Varies(name, value) : specializes_));
}

bool Definitions::Varies(absl::string_view name, int64_t value) {
  return for_any_size() && varying_->Varies(absl::StrCat(scope_, " ", name), value);
}

std::vector<NamedSize> Definitions::TakeSizes(int most_passed) {
  auto excess = std::ranges::count(sizes_, true, &NamedSize::passed) - most_passed;
  // The last are compiled in, and first those that stay the same.
  for (const bool even_varying : {false, true}) {
    if (excess <= 0) break;
    for (auto size = sizes_.rbegin(); size != sizes_.rend(); ++size) {
      if ((Varies(size->name, size->value) && !even_varying) || !size->passed || excess <= 0)
        continue;
      size->passed = false;
      --excess;
    }
  }
  return std::move(sizes_);
}

}  // namespace litegpu
