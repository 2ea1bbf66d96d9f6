#ifndef LITEGPU_COMMON_BASE_CATCHING_H_
#define LITEGPU_COMMON_BASE_CATCHING_H_

#include <exception>
#include <new>

#include "common/base/status.h"

namespace litegpu {

// In a catch block: the exception as an error. Libraries throw, and no exception may cross the C
// boundary.
inline absl::Status CaughtException() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the host ran out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  } catch (...) {
    return absl::InternalError("a driver threw an exception");
  }
}

// Calls `function`, which returns a Status or a StatusOr, and turns an exception into an error.
template <typename Function>
auto Catching(const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (...) {
    return CaughtException();
  }
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_CATCHING_H_
