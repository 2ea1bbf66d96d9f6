#ifndef LITEGPU_COMMON_OS_OS_H_
#define LITEGPU_COMMON_OS_OS_H_

// What the library needs of the operating system, in posix.cc and windows.cc. Text is UTF-8. A
// file is opened by a std::filesystem::path, since Windows reads a bare string in another encoding.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace litegpu::os {

// Files and folders.

inline absl::Status Failure(const std::filesystem::path& path, const std::error_code& error) {
  const auto code = error == std::errc::no_such_file_or_directory
                        ? absl::StatusCode::kNotFound
                        : absl::StatusCode::kFailedPrecondition;
  return {code, absl::StrCat(path.string(), ": ", error.message())};
}

// Writes a new file, and renames it to `path`.
absl::Status WriteAndRename(const std::filesystem::path& path, absl::string_view contents);

// A file that processes share, with a lock that ends with this object or its process.
class LockedFile {
 public:
  enum class Lock { kShared, kExclusive };

  // Creates the file if need be. If it cannot be opened, TryLock fails.
  explicit LockedFile(const std::filesystem::path& path);
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile();

  // Gives up any lock that it has.
  bool TryLock(Lock lock) const;
  int64_t size() const;
  void Resize(int64_t size) const;

 private:
  intptr_t handle_;
};

// Runs `work` while no other process or thread does so for this folder.
absl::Status WithFolderLocked(const std::filesystem::path& folder,
                              absl::FunctionRef<absl::Status()> work);

// Makes a folder that no other user can write to, unless something is there.
absl::Status MakeFolder(const std::filesystem::path& path);

// Whether it is a folder that no other user can write to.
absl::StatusOr<bool> IsPrivateFolder(const std::filesystem::path& path);

bool IsWritable(const std::filesystem::path& path);

// The environment.

std::optional<std::string> Variable(const char* name);

// Empty unless the variable holds an absolute path.
inline std::filesystem::path FolderInVariable(const char* name) {
  const std::filesystem::path folder = Variable(name).value_or("");
  return folder.is_absolute() ? folder : std::filesystem::path();
}

// These are empty if the user has none.
std::filesystem::path HomeFolder();
std::filesystem::path CacheFolder();

// Has `handler` called in the child of each fork. False if there is no memory for that.
bool CallAfterFork(void (*handler)());

// These have `handler` called by `exit`, where that lets other threads run on: before it destroys
// the static objects that exist now, and before it destroys any. The second takes only one handler.
void CallAtExit(void (*handler)());
void CallFirstAtExitIfMainThread(void (*handler)());

// Memory.

// The read-only shared mappings of files: each one's start, by its end.
std::map<uintptr_t, uintptr_t> SharedMappings();

// Hints, for whole pages: that those of a shared mapping need not stay in memory, and that others
// had better be huge ones.
void ReleasePages(std::span<const std::byte> pages);
void PreferHugePages(std::span<std::byte> pages);

// Libraries.

// It stays open. The error is NotFound only if there is no such library.
absl::StatusOr<void*> OpenLibrary(const char* name);
// Null if there is none.
void* FindSymbol(void* library, const char* name);

// The names to try, the best first.
std::span<const char* const> VulkanLibraries();
std::span<const char* const> OpenClLibraries();
// Where the OpenCL loader has its list of drivers; empty if not in a folder.
std::filesystem::path OpenClDriversFolder();

// The virtual functions of a foreign C++ object, from the first after its destructor. Null unless
// it has the ABI of the system's usual compiler, and its type information names `space::name`.
const void* VirtualFunctionsOf(const void* object, absl::string_view space, absl::string_view name);

// Some foreign structs end in members that only Windows has, and there only from some version on.
// Gives the function at `member` if it is one, in the same library as `known`; or else null.
void* OptionalFunctionAt(const void* member, const void* known);

}  // namespace litegpu::os

#endif  // LITEGPU_COMMON_OS_OS_H_
