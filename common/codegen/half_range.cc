#include "common/codegen/half_range.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/codegen/matrix_walk.h"

namespace litegpu {

namespace {

bool ScanFitsHalf(const Constant& constant, const Operand& operand, int64_t cols) {
  constexpr float kLargestHalf = 65504;
  std::vector<float> row_sizes(operand.view.count() / cols);
  std::vector<float> col_sizes(cols);
  WalkMatrix(operand.view, cols, [&](int64_t row, int64_t col, int64_t address) {
    const auto size =
        static_cast<float>(std::abs(LoadElement(operand.type, constant.data(), address).real));
    row_sizes[row] = std::max(row_sizes[row], size);
    col_sizes[col] = std::max(col_sizes[col], size);
  });
  const auto fits = [](float size) {
    return size == 0 || (size >= kFaintestHalfLine && size <= kLargestHalf);
  };
  return std::ranges::all_of(row_sizes, fits) && std::ranges::all_of(col_sizes, fits);
}

}  // namespace

bool FitsHalf(const Constant& constant, const Operand& operand, int64_t cols) {
  if (operand.type == DataType::kFloat16) return true;
  return constant.Answer(absl::StrCat("fits float16: ", operand.view.ToString(), " by ", cols),
                         [&] { return ScanFitsHalf(constant, operand, cols); });
}

bool HasSubnormals(const Constant& constant) {
  return constant.Answer("has subnormals", [&] {
    for (size_t at = 0; at + 1 < constant.bytes().size(); at += 2) {
      uint16_t bits = 0;
      std::memcpy(&bits, constant.data() + at, sizeof bits);
      if ((bits & 0x7c00) == 0 && (bits & 0x3ff) != 0) return true;
    }
    return false;
  });
}

}  // namespace litegpu
