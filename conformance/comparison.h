#ifndef LITEGPU_CONFORMANCE_COMPARISON_H_
#define LITEGPU_CONFORMANCE_COMPARISON_H_

#include <string>

#include "absl/status/statusor.h"

namespace litegpu::conformance {

struct Comparison {
  std::string text;
  // Cases that fail in the new result, and did not in the old.
  int new_failures = 0;
};

// What changed between two files that --json wrote.
absl::StatusOr<Comparison> CompareResults(const std::string& old_path, const std::string& new_path);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_COMPARISON_H_
