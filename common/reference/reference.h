#ifndef LITEGPU_COMMON_REFERENCE_REFERENCE_H_
#define LITEGPU_COMMON_REFERENCE_REFERENCE_H_

// The meaning of a graph, in plain loops on the CPU. It folds constants, and
// conformance holds devices to it. It shares no index arithmetic with kernels.

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "common/graph/graph.h"

namespace litegpu::reference {

// Where a value's elements come from.
struct Source {
  const std::byte* data = nullptr;
  // If set, they are not stored: this computes each one that is read.
  const Expression* formula = nullptr;
};
using SourceOf = absl::FunctionRef<Source(const Operand&)>;

// Of a formula on literals alone.
Number ValueOf(const Expression& formula);

// Runs `op`. `destination` is the start of the value that it writes.
void RunOp(const Op& op, SourceOf source_of, std::byte* destination);

// How many elements of its inputs RunOp holds in memory at once.
int64_t HeldElements(const Op& op);

absl::Status RunGraph(const Graph& graph, std::span<const std::byte* const> inputs,
                      std::span<std::byte* const> outputs);

}  // namespace litegpu::reference

#endif  // LITEGPU_COMMON_REFERENCE_REFERENCE_H_
