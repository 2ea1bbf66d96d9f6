#include "common/codegen/constant_bindings.h"

#include <optional>
#include <utility>

namespace litegpu {

ConstantBindings::Place ConstantBindings::Add(StoredMatrix matrix) {
  // Weights of all sizes are treated alike, so that layers share their programs.
  constexpr int64_t kLargeRowBytes = 1 << 20;
  for (size_t binding = 0; binding < all_.size(); ++binding) {
    if (const std::optional<int64_t> first = all_[binding].Find(matrix)) return {binding, *first};
  }
  const bool weights = matrix.rows.count() > 1 || matrix.bytes() >= kLargeRowBytes;
  if (!weights || std::ssize(all_) > most_apart_) return {0, all_.front().Add(std::move(matrix))};
  all_.emplace_back();
  return {all_.size() - 1, all_.back().Add(std::move(matrix))};
}

}  // namespace litegpu
