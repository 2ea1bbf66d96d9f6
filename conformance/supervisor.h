#ifndef LITEGPU_CONFORMANCE_SUPERVISOR_H_
#define LITEGPU_CONFORMANCE_SUPERVISOR_H_

#include <chrono>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "conformance/runner.h"

namespace litegpu::conformance {

// Gives the function that runs a case by its index, and names the device.
using CaseRunner = std::function<Outcome(size_t index)>;
using Setup = std::function<absl::StatusOr<CaseRunner>(std::string& device)>;

// Runs `count` cases in a child process, which is replaced when a case crashes
// or hangs it. What a validation layer prints during a case fails that case.
// Gives the device's name.
absl::StatusOr<std::string> Supervise(size_t count, const Setup& setup,
                                      std::chrono::milliseconds patience,
                                      absl::FunctionRef<void(size_t, const Outcome&)> report);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_SUPERVISOR_H_
