#ifndef LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_
#define LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_

#include <memory>
#include <vector>

#include "common/runtime/program_store.h"

namespace litegpu {

// For a driver that compiles a program at its first launch. The first run goes to the device in
// parts, with one such program each, so that a cancellation can come between them. `programs` has
// those of the launches.
absl::StatusOr<std::unique_ptr<Recording>> RecordWithInterruptibleStart(
    Device& device, Commands commands, std::vector<std::shared_ptr<StoredProgram>> programs);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_FIRST_LAUNCH_H_
