#ifndef LITEGPU_CONFORMANCE_CORNERS_H_
#define LITEGPU_CONFORMANCE_CORNERS_H_

#include "absl/status/statusor.h"
#include "common/kernels/scheduler.h"

namespace litegpu::conformance {

// Over this many corners, each pair of a variant's parameters takes all four
// combinations of its extremes.
inline constexpr int kCorners = 7;

// Whether the parameter at `position` is at its highest in `corner`.
bool IsHigh(int corner, size_t position);

// The corner, with its high parameters lowered as far as the op and the device demand.
absl::StatusOr<Choice> CornerOf(const Variant& variant, int corner, const Op& op,
                                const Graph& graph, const Target& target);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_CORNERS_H_
