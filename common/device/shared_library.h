#ifndef LITEGPU_COMMON_DEVICE_SHARED_LIBRARY_H_
#define LITEGPU_COMMON_DEVICE_SHARED_LIBRARY_H_

#include <span>

#include "common/base/status.h"

namespace litegpu {

// Opens a driver's loader at run time, so that a machine without it can still
// load litegpu. Loaders stay open: drivers keep threads that outlive their use.
// The error is NotFound only if there is no such library.
absl::StatusOr<void*> OpenLibrary(const char* name);

// Tries each name. The error is of the first that is there but broken, or else of the first.
inline absl::StatusOr<void*> OpenAnyLibrary(std::span<const char* const> names) {
  absl::Status broken;
  absl::Status missing;
  for (const char* name : names) {
    absl::StatusOr<void*> library = OpenLibrary(name);
    if (library.ok()) return library;
    (absl::IsNotFound(library.status()) ? missing : broken).Update(library.status());
  }
  return broken.ok() ? missing : broken;
}

absl::StatusOr<void*> FindSymbol(void* library, const char* name);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_DEVICE_SHARED_LIBRARY_H_
