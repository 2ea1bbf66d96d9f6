#ifndef LITEGPU_COMMON_CODEGEN_MATRIX_WALK_H_
#define LITEGPU_COMMON_CODEGEN_MATRIX_WALK_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/shape/view.h"

namespace litegpu {

// Calls visit(row, col, address) for each element of `view` as rows of `cols`, in an order that
// suits the cache.
template <typename Visitor>
void WalkMatrix(const View& view, int64_t cols, const Visitor& visit) {
  constexpr int64_t kBlock = 64;
  const int64_t rows = view.count() / cols;
  const auto parts = view.Split(cols);
  std::vector<int64_t> row_addresses(parts ? rows : 0);
  for (int64_t row = 0; parts && row < rows; ++row) row_addresses[row] = parts->first.Address(row);
  std::vector<int64_t> col_addresses(kBlock);
  for (int64_t first = 0; first < cols;) {
    const int64_t count = std::min(kBlock, cols - first);
    for (int64_t i = 0; parts && i < count; ++i)
      col_addresses[i] = parts->second.Address(first + i);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < count; ++i) {
        visit(row, first + i,
              parts ? row_addresses[row] + col_addresses[i] : view.Address(row * cols + first + i));
      }
    }
    first += count;
  }
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_MATRIX_WALK_H_
