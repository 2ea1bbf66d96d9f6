#include "common/device/shared_library.h"

#include <dlfcn.h>

#include "absl/strings/match.h"

namespace litegpu {

absl::StatusOr<void*> OpenLibrary(const char* name) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library != nullptr) return library;
  // Only these words tell a missing library from one whose own dependency is missing.
  const absl::string_view error =
      dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own.
  if (absl::StartsWith(error, absl::StrCat(name, ": cannot open shared object file: No such")))
    return absl::NotFoundError(absl::StrCat(name, " is not installed"));
  return absl::FailedPreconditionError(absl::StrCat(name, " cannot be loaded: ", error));
}

absl::StatusOr<void*> FindSymbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) return absl::NotFoundError(absl::StrCat("the loader lacks ", name));
  return symbol;
}

}  // namespace litegpu
