#include "common/codegen/definitions.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace litegpu {

void Definitions::Define(absl::string_view name, const absl::AlphaNum& value) {
  absl::StrAppend(&text_, "#define ", name, " ", value, "\n");
}

std::string Definitions::Size(absl::string_view name, int64_t value, Specialize bake) {
  if (bake == Specialize::kAlways || std::ssize(passed_names_) >= most_passed_) {
    Define(name, value == INT32_MIN ? "(-2147483647 - 1)" : absl::StrCat("(", value, ")"));
  } else {
    passed_names_.emplace_back(name);
    passed_values_.push_back(static_cast<int32_t>(value));
  }
  return std::string(name);
}

}  // namespace litegpu
