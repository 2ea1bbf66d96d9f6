#include "common/device/shared_library.h"

#include "common/os/os.h"

namespace litegpu {

absl::StatusOr<void*> OpenLibrary(const char* name) { return os::OpenLibrary(name); }

absl::StatusOr<void*> FindSymbol(void* library, const char* name) {
  void* symbol = os::FindSymbol(library, name);
  if (symbol == nullptr) return absl::NotFoundError(absl::StrCat("the loader lacks ", name));
  return symbol;
}

}  // namespace litegpu
