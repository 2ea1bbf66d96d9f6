#ifndef LITEGPU_COMMON_CODEGEN_VARYING_SIZES_H_
#define LITEGPU_COMMON_CODEGEN_VARYING_SIZES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace litegpu {

// Tells which of a kernel's numbers follow the size of the model's input, by comparing what they
// are at each size.
class VaryingSizes {
 public:
  // Whether `name` has had two values, now or before.
  bool Varies(const std::string& name, int64_t value) {
    std::optional<int64_t>& only = only_values_.try_emplace(name, value).first->second;
    if (only != value) only.reset();
    return !only;
  }

 private:
  std::map<std::string, std::optional<int64_t>> only_values_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_VARYING_SIZES_H_
