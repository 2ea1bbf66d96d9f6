#include "common/os/windows_api.h"
// These need windows.h before them.
#include <aclapi.h>
#include <cxxabi.h>
#include <sddl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "common/os/os.h"

namespace litegpu::os {

namespace {

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::error_code ErrorOf(DWORD code) { return {static_cast<int>(code), std::system_category()}; }

absl::Status LastFailure(const std::filesystem::path& path) {
  return Failure(path, ErrorOf(GetLastError()));
}

// The user's security identifier, as text; empty if it is not to be had.
std::string UserSid() {
  HANDLE token = nullptr;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) return "";
  const Handle owner(token);
  struct {
    TOKEN_USER user;
    std::array<BYTE, SECURITY_MAX_SID_SIZE> sid;
  } found = {};
  DWORD size = 0;
  char* text = nullptr;
  if (!GetTokenInformation(token, TokenUser, &found, sizeof found, &size) ||
      !ConvertSidToStringSidA(found.user.User.Sid, &text))
    return "";
  return static_cast<char*>(LocalMemory(text).get());
}

// This user, or one who rules the machine. The last two stand for a file's owner.
bool IsTrusted(PSID sid) {
  char* text = nullptr;
  if (!ConvertSidToStringSidA(sid, &text)) return false;
  const LocalMemory owner(text);
  constexpr std::array kRulers = {WinLocalSystemSid, WinBuiltinAdministratorsSid,
                                  WinCreatorOwnerSid, WinCreatorOwnerRightsSid};
  return text == UserSid() ||
         std::ranges::any_of(kRulers, [&](auto kind) { return IsWellKnownSid(sid, kind) != 0; });
}

MEMORY_BASIC_INFORMATION RegionAt(const void* address) {
  MEMORY_BASIC_INFORMATION region = {};
  VirtualQuery(address, &region, sizeof region);
  return region;
}

// Null unless `address`, which may be any number, can be read as a part of a library or program.
const std::byte* ImageAround(const void* address) {
  const MEMORY_BASIC_INFORMATION region = RegionAt(address);
  const bool readable =
      region.State == MEM_COMMIT && (region.Protect & (PAGE_NOACCESS | PAGE_GUARD)) == 0;
  return readable && region.Type == MEM_IMAGE ? static_cast<std::byte*>(region.AllocationBase)
                                              : nullptr;
}

[[gnu::constructor(101)]] void SetUpLibrary() {
  // A driver's callback, or a host's kernel, may outlive the host's use of this library.
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&SetUpLibrary), &self);
  // When a thread ends, MinGW destroys its thread_local objects and frees their memory, in the
  // order in which each was first needed. This puts the destructors first.
  abi::__cxa_thread_atexit([](void*) {}, nullptr, nullptr);
}

}  // namespace

absl::Status WriteAndRename(const std::filesystem::path& path, absl::string_view contents) {
  static std::atomic<uint32_t> count = 0;
  std::filesystem::path temporary = path;
  temporary += absl::StrCat(".", GetCurrentProcessId(), "-", count++);
  const absl::Cleanup remove = [&] { DeleteFileW(temporary.c_str()); };
  std::ofstream file(temporary, std::ios::binary);
  file.write(contents.data(), static_cast<std::streamsize>(contents.size()));
  file.close();
  if (!file) return Failure(path, {errno, std::generic_category()});
  // A file cannot be replaced while it is read, as by another process or a virus scanner.
  constexpr int kMostAttempts = 50;
  for (int attempt = 1; !MoveFileExW(temporary.c_str(), path.c_str(), MOVEFILE_REPLACE_EXISTING);
       ++attempt) {
    const bool busy =
        GetLastError() == ERROR_ACCESS_DENIED || GetLastError() == ERROR_SHARING_VIOLATION;
    if (!busy || attempt == kMostAttempts) return LastFailure(path);
    Sleep(10);
  }
  return absl::OkStatus();
}

LockedFile::LockedFile(const std::filesystem::path& path)
    : handle_(
          reinterpret_cast<intptr_t>(CreateFileW(path.c_str(), GENERIC_READ | GENERIC_WRITE,
                                                 kShareAll, nullptr, OPEN_ALWAYS, 0, nullptr))) {}

LockedFile::~LockedFile() { HandleCloser()(reinterpret_cast<HANDLE>(handle_)); }

bool LockedFile::TryLock(Lock lock) const {
  auto* const file = reinterpret_cast<HANDLE>(handle_);
  // A lock bars access to its bytes, so it is on one that no file reaches.
  OVERLAPPED place = {};
  place.OffsetHigh = 1;
  UnlockFileEx(file, 0, 1, 0, &place);
  const DWORD kind = lock == Lock::kExclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0;
  return LockFileEx(file, kind | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) != 0;
}

int64_t LockedFile::size() const {
  LARGE_INTEGER size = {};
  GetFileSizeEx(reinterpret_cast<HANDLE>(handle_), &size);
  return size.QuadPart;
}

void LockedFile::Resize(int64_t size) const {
  auto* const file = reinterpret_cast<HANDLE>(handle_);
  if (SetFilePointerEx(file, {.QuadPart = size}, nullptr, FILE_BEGIN)) SetEndOfFile(file);
}

// A folder has no lock, so a mutex is named after its identity.
absl::Status WithFolderLocked(const std::filesystem::path& folder,
                              absl::FunctionRef<absl::Status()> work) {
  const Handle opened(CreateFileW(folder.c_str(), 0, kShareAll, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr));
  BY_HANDLE_FILE_INFORMATION facts = {};
  if (opened.get() == INVALID_HANDLE_VALUE || !GetFileInformationByHandle(opened.get(), &facts))
    return LastFailure(folder);
  const std::string name = absl::StrCat("Global\\litegpu-", facts.dwVolumeSerialNumber, "-",
                                        facts.nFileIndexHigh, "-", facts.nFileIndexLow);
  const Handle mutex(CreateMutexA(nullptr, FALSE, name.c_str()));
  if (mutex == nullptr || WaitForSingleObject(mutex.get(), INFINITE) == WAIT_FAILED)
    return LastFailure(folder);
  const absl::Cleanup unlock = [&] { ReleaseMutex(mutex.get()); };
  return work();
}

absl::Status MakeFolder(const std::filesystem::path& path) {
  // It inherits nothing, as below a drive's root all users could write. They may read.
  const std::string rights = absl::StrCat("D:P(A;OICI;FA;;;", UserSid(),
                                          ")(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FRFX;;;AU)");
  SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
  if (!ConvertStringSecurityDescriptorToSecurityDescriptorA(
          rights.c_str(), SDDL_REVISION_1, &security.lpSecurityDescriptor, nullptr))
    return LastFailure(path);
  const LocalMemory owner(security.lpSecurityDescriptor);
  if (!CreateDirectoryW(path.c_str(), &security) && GetLastError() != ERROR_ALREADY_EXISTS)
    return LastFailure(path);
  return absl::OkStatus();
}

absl::StatusOr<bool> IsPrivateFolder(const std::filesystem::path& path) {
  PSID owner = nullptr;
  ACL* rights = nullptr;
  PSECURITY_DESCRIPTOR security = nullptr;
  if (const DWORD code = GetNamedSecurityInfoW(
          path.c_str(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
          &owner, nullptr, &rights, nullptr, &security))
    return Failure(path, ErrorOf(code));
  const LocalMemory memory(security);
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored) || rights == nullptr || !IsTrusted(owner))
    return false;
  constexpr DWORD kWriting = FILE_ADD_FILE | FILE_ADD_SUBDIRECTORY | FILE_DELETE_CHILD | DELETE |
                             WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  for (DWORD i = 0; i < rights->AceCount; ++i) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (!GetAce(rights, i, reinterpret_cast<void**>(&entry))) return LastFailure(path);
    if (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE || (entry->Mask & kWriting) == 0) continue;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE || !IsTrusted(&entry->SidStart))
      return false;
  }
  return true;
}

// To write to a folder is to add a file, which is the same bit.
bool IsWritable(const std::filesystem::path& path) {
  return Handle(CreateFileW(path.c_str(), FILE_WRITE_DATA, kShareAll, nullptr, OPEN_EXISTING,
                            FILE_FLAG_BACKUP_SEMANTICS, nullptr))
             .get() != INVALID_HANDLE_VALUE;
}

std::optional<std::string> Variable(const char* name) {
  constexpr DWORD kLongest = 1 << 15;
  std::wstring value(kLongest, L'\0');
  value.resize(GetEnvironmentVariableW(Wide(name).c_str(), value.data(), kLongest));
  return value.empty() ? std::nullopt : std::optional(Narrow(value));
}

std::filesystem::path HomeFolder() { return FolderInVariable("USERPROFILE"); }

std::filesystem::path CacheFolder() { return FolderInVariable("LOCALAPPDATA"); }

bool CallAfterFork(void (*)()) { return true; }

// Windows ends the other threads before it runs any library's destructors.
void CallAtExit(void (*)()) {}
void CallFirstAtExitIfMainThread(void (*)()) {}

std::map<uintptr_t, uintptr_t> SharedMappings() {
  std::map<uintptr_t, uintptr_t> starts;
  for (MEMORY_BASIC_INFORMATION region = RegionAt(nullptr); region.RegionSize > 0;) {
    const auto start = reinterpret_cast<uintptr_t>(region.BaseAddress);
    const uintptr_t end = start + region.RegionSize;
    if (region.Type == MEM_MAPPED && region.Protect == PAGE_READONLY) starts[end] = start;
    region = RegionAt(reinterpret_cast<void*>(end));
  }
  return starts;
}

// Pages that are not locked leave the working set.
void ReleasePages(std::span<const std::byte> pages) {
  VirtualUnlock(const_cast<std::byte*>(pages.data()), pages.size());
}

void PreferHugePages(std::span<std::byte>) {}

absl::StatusOr<void*> OpenLibrary(const char* name) {
  // Beside the program or in the system's folder, and never in the working folder.
  if (HMODULE library =
          LoadLibraryExW(Wide(name).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS))
    return library;
  const DWORD code = GetLastError();
  if (code == ERROR_MOD_NOT_FOUND)
    return absl::NotFoundError(absl::StrCat(name, " is not installed"));
  return absl::FailedPreconditionError(
      absl::StrCat(name, " cannot be loaded: ", ErrorOf(code).message()));
}

void* FindSymbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::span<const char* const> VulkanLibraries() {
  static constexpr std::array kNames = {"vulkan-1.dll"};
  return kNames;
}

std::span<const char* const> OpenClLibraries() {
  static constexpr std::array kNames = {"OpenCL.dll"};
  return kNames;
}

std::filesystem::path OpenClDriversFolder() { return {}; }

// In MSVC's ABI an object's first word points to its virtual functions, and the destructor takes
// one place. Before them lies a pointer to a locator, or anything at all if there is no type
// information.
const void* VirtualFunctionsOf(const void* object, absl::string_view space,
                               absl::string_view name) {
  struct Locator {
    uint32_t version;
    uint32_t offsets_in_object[2];
    // From the start of the library.
    uint32_t type;
    uint32_t hierarchy;
    uint32_t self;
  };
  constexpr size_t kNameInType = 2 * sizeof(void*);
  const void* const* table = *static_cast<const void* const* const*>(object);
  const std::byte* const image = ImageAround(table - 1);
  const auto can_read = [&](const void* start, size_t size) {
    return image != nullptr && ImageAround(start) == image &&
           ImageAround(static_cast<const std::byte*>(start) + size - 1) == image;
  };
  if (image == nullptr || !can_read(table[-1], sizeof(Locator))) return nullptr;
  Locator locator = {};
  std::memcpy(&locator, table[-1], sizeof locator);
  if (locator.version != 1 || image + locator.self != table[-1]) return nullptr;
  const std::string wanted = absl::StrCat(".?AV", name, "@", space, "@@");
  const std::byte* const found = image + locator.type + kNameInType;
  const size_t size = wanted.size() + 1;
  return can_read(found, size) && std::memcmp(found, wanted.c_str(), size) == 0 ? table + 1
                                                                                : nullptr;
}

void* OptionalFunctionAt(const void* member, const void* known) {
  void* const function = *static_cast<void* const*>(member);
  const std::byte* const image = ImageAround(function);
  return image != nullptr && image == ImageAround(known) &&
                 RegionAt(function).Protect == PAGE_EXECUTE_READ
             ? function
             : nullptr;
}

}  // namespace litegpu::os
