#ifndef LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_
#define LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/codegen/dispatch.h"
#include "common/codegen/varying_sizes.h"

namespace litegpu {

// When a size is compiled in.
enum class Specialize {
  kAsChosen,      // If the kernel's choice says so, and passing it would share no program.
  kUnlessShared,  // Whatever the choice says, if passing it would share no program.
  kAlways,
};

inline Specialize SpecializeIf(bool condition) {
  return condition ? Specialize::kAlways : Specialize::kAsChosen;
}

// The names that a program is given: macros, and sizes that are compiled in or passed.
class Definitions {
 public:
  // With `varying`, the program is to serve all sizes of the input. `scope` sets its names apart.
  Definitions(bool specializes, VaryingSizes* varying, absl::string_view scope)
      : specializes_(specializes && varying == nullptr), varying_(varying), scope_(scope) {}

  void Define(absl::string_view name, const absl::AlphaNum& value);
  // Gives `name`, for use in generated text.
  std::string Size(absl::string_view name, int64_t value, Specialize when = Specialize::kAsChosen);
  // A flag for a shortcut that a kernel can do without, as it will to share a program.
  void Shortcut(absl::string_view name, bool allowed);
  // An array's length, which grows to share a program.
  void Capacity(absl::string_view name, int64_t least);
  // A size with `over_NAME(a)`, the quotient of an `a` that is not negative. If the size is passed,
  // so is its reciprocal, as GPUs have no instruction that divides.
  void Divisor(absl::string_view name, int64_t value, Specialize when);
  // For a size that addresses are divided by. A loop may do that, so it is not passed only to
  // share.
  Specialize UnlessItMustVary(absl::string_view name, int64_t value);

  bool for_any_size() const { return varying_ != nullptr; }
  // Whether `value` follows the input's size. Never, unless the program is for any size.
  bool Varies(absl::string_view name, int64_t value);
  // Whether `condition` holds at all the sizes that the program is for.
  bool Holds(absl::string_view name, bool condition) {
    return !Varies(name, condition ? 1 : 0) && condition;
  }

  const std::string& text() const { return text_; }
  // What must follow the definitions of the sizes.
  const std::string& quotients() const { return quotients_; }
  // Of which no more than `most_passed` are passed.
  std::vector<NamedSize> TakeSizes(int most_passed);

 private:
  bool specializes_;
  VaryingSizes* varying_;
  std::string scope_;
  std::string text_;
  std::string quotients_;
  std::vector<NamedSize> sizes_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_DEFINITIONS_H_
