#include "common/codegen/definitions.h"

#include <algorithm>
#include <bit>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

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

void Definitions::Shortcut(absl::string_view name, bool allowed) {
  sizes_.push_back({.name = std::string(name),
                    .value = Holds(name, allowed) ? 1 : 0,
                    .passed = false,
                    .shared = NamedSize::Shared::kLeast});
}

void Definitions::Capacity(absl::string_view name, int64_t least) {
  sizes_.push_back({.name = std::string(name),
                    .value = static_cast<int32_t>(least),
                    .passed = false,
                    .shared = NamedSize::Shared::kMost});
}

void Definitions::Divisor(absl::string_view name, int64_t value, Specialize when) {
  Size(name, value, when);
  const std::string plain = absl::Substitute("#define over_$0(a) QUOTIENT(a, $0)\n", name);
  if (when == Specialize::kAlways) {
    quotients_ += plain;
    return;
  }
  // Granlund and Montgomery's multiplier, which is exact for dividends of 31 bits.
  const auto divisor = static_cast<uint64_t>(std::max<int64_t>(value, 1));
  const uint64_t reciprocal = (std::bit_ceil(divisor) << 31) / divisor + 1;
  Size(absl::StrCat(name, "_reciprocal"), static_cast<int32_t>(reciprocal), when);
  // A size that is passed is no macro.
  absl::SubstituteAndAppend(
      &quotients_,
      "#ifdef $0\n$1#else\n#define over_$0(a) by_reciprocal(a, $0, $0_reciprocal)\n#endif\n", name,
      plain);
}

Specialize Definitions::UnlessItMustVary(absl::string_view name, int64_t value) {
  return SpecializeIf(for_any_size() ? !Varies(name, value) : specializes_);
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
