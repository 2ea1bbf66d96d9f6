#ifndef LITEGPU_COMMON_BASE_STATUS_H_
#define LITEGPU_COMMON_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define LITEGPU_PASTE_(a, b) a##b
#define LITEGPU_PASTE(a, b) LITEGPU_PASTE_(a, b)
#define LITEGPU_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!result.ok()) return result.status();           \
  target = *std::move(result)
#define ASSIGN_OR_RETURN(target, ...) \
  LITEGPU_ASSIGN_OR_RETURN(LITEGPU_PASTE(result_, __LINE__), target, __VA_ARGS__)

namespace litegpu {

// The request is wrong, and would be on any device.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The request may be right, but litegpu or this device cannot serve it.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Failures that callers react to. The cause travels with the status, whatever its code and words.
enum class Cause {
  kUnknownValue,    // A shape depends on a value that is not there yet.
  kBadValue,        // An inference was given a value that its op forbids, such as a stray index.
  kProgramRefused,  // The driver cannot compile or launch one program; others may work.
  kTooManyBuffers,  // A kernel would bind more than the device allows.
  kDeviceFailed,    // The device is lost, has hung, or has dropped work.
  kGuardFailed,     // A plan's shortcut has not held for the values of a call.
  kInterrupted,     // The user pressed Ctrl-C.
  kOtherShape,      // The values of a call give a tensor another shape than its plan assumes.
};

absl::Status WithCause(Cause cause, absl::Status status);
bool HasCause(const absl::Status& status, Cause cause);
// Whether another plan for the same device would fail too.
inline bool EndsPlanning(const absl::Status& status) {
  return HasCause(status, Cause::kDeviceFailed) || HasCause(status, Cause::kInterrupted);
}

// Puts "context: " before the message of a failure, and keeps its cause.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_STATUS_H_
