#ifndef LITEGPU_CONFORMANCE_TOLERANCE_H_
#define LITEGPU_CONFORMANCE_TOLERANCE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "common/graph/graph.h"

namespace litegpu::conformance {

// How far a result may lie from the reference's; docs/checking.md explains it.
struct Tolerance {
  // From a graph that has not been through the passes.
  static Tolerance Of(const Graph& graph, bool half_storage, bool winograd);

  // The first wrong element, in words.
  std::optional<std::string> Compare(DataType type, std::span<const std::byte> actual,
                                     std::span<const std::byte> expected) const;

  // In units of float32's epsilon.
  double roundings = 0;
  // A sum's error follows its terms, which are near 1, however small its result.
  bool sums = false;
  // For integers that are rounded from floats.
  int64_t steps = 0;
  // Errors must cancel over the tensor, as those of rounding to nearest do.
  bool unbiased = false;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_TOLERANCE_H_
