#ifndef LITEGPU_CONFORMANCE_RANDOM_GRAPH_H_
#define LITEGPU_CONFORMANCE_RANDOM_GRAPH_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"

namespace litegpu::conformance {

// The text of a case with chains, diamonds, broadcasts and shared tensors.
std::string RandomGraph(uint64_t seed);

// A shorter case that still fails, for a case whose results state their shapes.
std::string Shrink(const std::string& text, absl::FunctionRef<bool(const std::string&)> fails);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_RANDOM_GRAPH_H_
