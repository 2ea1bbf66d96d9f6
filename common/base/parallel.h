#ifndef LITEGPU_COMMON_BASE_PARALLEL_H_
#define LITEGPU_COMMON_BASE_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace litegpu {

// One for each core, up to a limit.
size_t ParallelThreads();

// Calls `task` with each index below `count`, on that many threads.
// After a failure no further task begins, and the first failure is the result.
absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t index)> task);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_PARALLEL_H_
