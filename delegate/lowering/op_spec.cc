#include "delegate/lowering/op_spec.h"

#include <vector>

#include "absl/strings/str_join.h"

namespace litegpu {

bool TypeSet::Contains(DataType type, bool quantized) const {
  return (bits_ >> static_cast<int>(type) & 1) != 0 || (quantized && (bits_ & kQuantizedBit) != 0);
}

std::string TypeSet::ToString() const {
  std::vector<absl::string_view> names;
  for (int bit = 0; bit <= static_cast<int>(DataType::kComplex64); ++bit) {
    if ((bits_ >> bit & 1) != 0) names.push_back(Name(static_cast<DataType>(bit)));
  }
  if ((bits_ & kQuantizedBit) != 0) names.emplace_back("quantised");
  return absl::StrJoin(names, ", ");
}

}  // namespace litegpu
