#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <locale>
#include <random>
#include <tuple>
#include <typeinfo>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "common/os/os.h"

namespace litegpu::os {

namespace {

// Before the umask. A driver runs what the cache holds, so only the owner may ever write.
constexpr mode_t kFileMode = 0644;
constexpr mode_t kFolderMode = 0755;

absl::Status LastFailure(const std::filesystem::path& path) {
  return Failure(path, {errno, std::generic_category()});
}

}  // namespace

absl::Status WriteAndRename(const std::filesystem::path& path, absl::string_view contents) {
  // Unlike mkstemp's file, this one has the mode that the umask leaves.
  const std::string temporary = absl::StrCat(path.string(), ".", std::random_device()());
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode);
  if (file < 0) return LastFailure(path);
  absl::Status status;
  while (status.ok() && !contents.empty()) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) status = LastFailure(path);
    if (written > 0) contents.remove_prefix(written);
  }
  if (close(file) != 0) status.Update(LastFailure(path));
  if (status.ok() && std::rename(temporary.c_str(), path.c_str()) != 0) status = LastFailure(path);
  if (!status.ok()) std::remove(temporary.c_str());
  return status;
}

LockedFile::LockedFile(const std::filesystem::path& path)
    : handle_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}

LockedFile::~LockedFile() {
  if (handle_ >= 0) close(handle_);
}

bool LockedFile::TryLock(Lock lock) const {
  return flock(handle_, (lock == Lock::kShared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
}

int64_t LockedFile::size() const { return lseek(handle_, 0, SEEK_END); }

void LockedFile::Resize(int64_t size) const { std::ignore = ftruncate(handle_, size); }

absl::Status WithFolderLocked(const std::filesystem::path& folder,
                              absl::FunctionRef<absl::Status()> work) {
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock < 0) return LastFailure(folder);
  const absl::Cleanup unlock = [lock] { close(lock); };
  while (flock(lock, LOCK_EX) != 0) {
    if (errno != EINTR) return LastFailure(folder);
  }
  return work();
}

absl::Status MakeFolder(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), kFolderMode) != 0 && errno != EEXIST) return LastFailure(path);
  return absl::OkStatus();
}

absl::StatusOr<bool> IsPrivateFolder(const std::filesystem::path& path) {
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return LastFailure(path);
  return S_ISDIR(facts.st_mode) && (facts.st_uid == geteuid() || facts.st_uid == 0) &&
         (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool IsWritable(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::filesystem::path HomeFolder() { return FolderInVariable("HOME"); }

std::filesystem::path CacheFolder() {
  if (std::filesystem::path chosen = FolderInVariable("XDG_CACHE_HOME"); !chosen.empty())
    return chosen;
  const std::filesystem::path home = HomeFolder();
  return home.empty() ? home : home / ".cache";
}

bool CallAfterFork(void (*handler)()) { return pthread_atfork(nullptr, nullptr, handler) == 0; }

void CallAtExit(void (*handler)()) { std::ignore = std::atexit(handler); }

// `exit` begins with its own thread's objects, and glibc destroys the main one's at no other time.
void CallFirstAtExitIfMainThread([[maybe_unused]] void (*handler)()) {
#ifdef __GLIBC__
  if (syscall(SYS_gettid) != getpid()) return;
  thread_local const absl::Cleanup kAtExit = [handler] { handler(); };
#endif
}

// A line starts as "7f00a000-7f00c000 r--s".
std::map<uintptr_t, uintptr_t> SharedMappings() {
  std::map<uintptr_t, uintptr_t> starts;
  std::ifstream maps("/proc/self/maps");
  maps.imbue(std::locale::classic());
  uintptr_t start = 0;
  uintptr_t end = 0;
  char dash = 0;
  std::string rights;
  while (maps >> std::hex >> start >> dash >> end >> rights) {
    if (rights == "r--s") starts[end] = start;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return starts;
}

// This fails for locked pages, which then stay.
void ReleasePages(std::span<const std::byte> pages) {
  madvise(const_cast<std::byte*>(pages.data()), pages.size(), MADV_DONTNEED);
}

void PreferHugePages([[maybe_unused]] std::span<std::byte> pages) {
#ifdef MADV_HUGEPAGE
  madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
#endif
}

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

void* FindSymbol(void* library, const char* name) { return dlsym(library, name); }

std::span<const char* const> VulkanLibraries() {
  // Android has the second, and macOS the last two.
  static constexpr std::array kNames = {"libvulkan.so.1", "libvulkan.so", "libvulkan.1.dylib",
                                        "libMoltenVK.dylib"};
  return kNames;
}

std::span<const char* const> OpenClLibraries() {
  // Android and vendors' images for Arm boards often have the driver alone, or beside a loader
  // that does not know of it.
  static constexpr std::array kNames = {"libOpenCL.so.1",   "libOpenCL.so", "libOpenCL-pixel.so",
                                        "libOpenCL-car.so", "libmali.so.1", "libmali.so",
                                        "libGLES_mali.so",  "libPVROCL.so"};
  return kNames;
}

std::filesystem::path OpenClDriversFolder() {
  const std::string chosen = Variable("OCL_ICD_VENDORS").value_or("");
  return chosen.empty() ? "/etc/OpenCL/vendors" : chosen;
}

// In the Itanium ABI an object's first word points to its virtual functions. A pointer to its type
// lies before them, and the destructor takes two places.
const void* VirtualFunctionsOf([[maybe_unused]] const void* object,
                               [[maybe_unused]] absl::string_view space,
                               [[maybe_unused]] absl::string_view name) {
#if defined(__GXX_ABI_VERSION) && defined(__linux__)
  const void* const* table = *static_cast<const void* const* const*>(object);
  const auto* type = static_cast<const std::type_info*>(table[-1]);
  if (type != nullptr &&
      type->name() == absl::StrCat("N", space.size(), space, name.size(), name, "E"))
    return static_cast<const void*>(table + 2);
#endif
  return nullptr;
}

void* OptionalFunctionAt(const void*, const void*) { return nullptr; }

}  // namespace litegpu::os
