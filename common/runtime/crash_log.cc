#include "common/runtime/crash_log.h"

#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/files.h"
#include "common/os/os.h"

namespace litegpu {

namespace {

// A file has one byte for each attempt that has begun and not ended.
constexpr int64_t kMostDeaths = 2;

}  // namespace

CrashLog::CrashLog(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (!folder_.empty() && !MakePrivateFolder(folder_).ok()) folder_.clear();
}

absl::Status CrashLog::Attempt(const Digest& key, absl::FunctionRef<absl::Status()> work) const {
  const std::filesystem::path path = folder_ / (ToHex(key) + ".attempts");
  const os::LockedFile file(folder_.empty() ? folder_ : path);
  // While another process is at the same work, that one keeps the count.
  const bool readable = file.TryLock(os::LockedFile::Lock::kShared);
  const int64_t deaths = readable ? file.size() : 0;
  if (deaths >= kMostDeaths) {
    return WithCause(Cause::kProgramRefused,
                     absl::AbortedError(absl::StrCat(
                         "two processes ended while the driver was at it; to try again, delete ",
                         folder_.string())));
  }
  const bool counts = readable && file.TryLock(os::LockedFile::Lock::kExclusive);

  static std::shared_mutex& turns = *new std::shared_mutex();
  std::unique_lock own_turn(turns, std::defer_lock);
  std::shared_lock shared_turn(turns, std::defer_lock);
  deaths > 0 ? own_turn.lock() : shared_turn.lock();
  if (counts) file.Resize(deaths + 1);
  const absl::Cleanup survive = [&] {
    if (!counts) return;
    file.Resize(0);  // Another process may have opened it already.
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  };
  return work();
}

}  // namespace litegpu
