#ifndef LITEGPU_COMMON_BUILDER_OPS_REPEAT_H_
#define LITEGPU_COMMON_BUILDER_OPS_REPEAT_H_

// Tensor functions that add a Loop. Each gives the state that the last iteration leaves.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/builder/builder.h"

namespace litegpu {

using Tensors = std::vector<Tensor>;

// From the state before an iteration to that after it, and called once. It may read any earlier
// tensor. If it changes a shape, the loop fails with Cause::kUnknownValue.
using IterationFunction = absl::FunctionRef<absl::StatusOr<Tensors>(const Tensors&)>;

absl::StatusOr<Tensors> Repeat(GraphBuilder& builder, int64_t iterations, const Tensors& state,
                               IterationFunction iteration);

// `count` is one int32 from 0 up, or one bool.
absl::StatusOr<Tensors> Repeat(const Tensor& count, const Tensors& state,
                               IterationFunction iteration);

// Goes on while the last of the state, one bool, is true.
absl::StatusOr<Tensors> RepeatWhile(Tensors state, IterationFunction iteration);

// What some iterations leave: the state, and results that have a row for each.
struct Unrolled {
  Tensors state;
  Tensors rows;
};
// Some iterations in a row.
struct Chunk {
  Tensors state;
  // Each has a row for each iteration.
  Tensors streams;
  int64_t length;
  // The iterations before it, unless it is the chunk that repeats.
  std::optional<int64_t> done = std::nullopt;
};
// A loop of one iteration or more, which `unroll` writes out. Of a long one that is only the ends
// and a chunk that repeats. An iteration counts as `least_ops` or more.
absl::StatusOr<Unrolled> UnrollInChunks(
    GraphBuilder& builder, const Chunk& whole, size_t least_ops,
    absl::FunctionRef<absl::StatusOr<Unrolled>(const Chunk&)> unroll);

// Fails with Cause::kUnknownValue unless the shapes are the same.
absl::Status RequireInvariantShape(const Shape& before, const Shape& after);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BUILDER_OPS_REPEAT_H_
