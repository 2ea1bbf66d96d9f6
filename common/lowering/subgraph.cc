#include "common/lowering/subgraph.h"

#include <algorithm>

#include "absl/strings/escaping.h"

namespace litegpu {

std::string TensorLabel(const Subgraph& subgraph, int tensor) {
  return absl::StrCat("tensor ", tensor, " '", absl::Utf8SafeCEscape(subgraph.tensors[tensor].name),
                      "'");
}

std::string NodeLabel(const Subgraph& subgraph, int node) {
  return absl::StrCat("node ", node, " (", absl::Utf8SafeCEscape(subgraph.nodes[node].op), ")");
}

bool Subgraph::AnyDynamic(std::span<const int> among) const {
  return std::ranges::any_of(among,
                             [&](int one) { return one >= 0 && tensors[one].dynamic_shape; });
}

bool MayDecideShapes(const TensorInfo& info, const Shape& shape) {
  constexpr int64_t kMostElements = 8;
  const bool integers = info.type == DataType::kInt32 || info.type == DataType::kInt64 ||
                        info.type == DataType::kBool;
  return integers && !info.quantized() && !info.list && CheckShape(shape).ok() &&
         ElementCount(shape) <= kMostElements;
}

}  // namespace litegpu
