#ifndef LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_
#define LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace litegpu {

// Whether a size is compiled in whatever the kernel's `bake` parameter says.
enum class Specialize { kAsChosen, kAlways };

inline Specialize SpecializeIf(bool condition) {
  return condition ? Specialize::kAlways : Specialize::kAsChosen;
}

// The names that a program is given: macros, and sizes that are compiled in or passed.
class Definitions {
 public:
  // Up to `most_passed` sizes are passed, so that layers share programs; with `bake`, none is.
  Definitions(bool bake, int most_passed) : most_passed_(bake ? 0 : most_passed) {}

  void Define(absl::string_view name, const absl::AlphaNum& value);
  // Gives `name`, for use in generated text.
  std::string Size(absl::string_view name, int64_t value, Specialize bake = Specialize::kAsChosen);

  const std::string& text() const { return text_; }
  const std::vector<std::string>& passed_names() const { return passed_names_; }
  const std::vector<int32_t>& passed_values() const { return passed_values_; }

 private:
  int most_passed_;
  std::string text_;
  std::vector<std::string> passed_names_;
  std::vector<int32_t> passed_values_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_
