#include "common/runtime/crash_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <shared_mutex>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/files.h"

namespace litegpu {

namespace {

// A file has one byte for each attempt that has begun and not ended.
constexpr off_t kMostDeaths = 2;

}  // namespace

CrashLog::CrashLog(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (!folder_.empty() && !MakePrivateFolder(folder_).ok()) folder_.clear();
}

absl::Status CrashLog::Attempt(const Digest& key, absl::FunctionRef<absl::Status()> work) const {
  const std::filesystem::path path = folder_ / (ToHex(key) + ".attempts");
  const int file =
      folder_.empty() ? -1 : open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  const absl::Cleanup close_file = [&] {
    if (file >= 0) close(file);
  };
  // While another process is at the same work, that one keeps the count.
  const bool readable = file >= 0 && flock(file, LOCK_SH | LOCK_NB) == 0;
  const off_t deaths = readable ? lseek(file, 0, SEEK_END) : 0;
  if (deaths >= kMostDeaths) {
    return WithCause(Cause::kProgramRefused,
                     absl::AbortedError(absl::StrCat(
                         "two processes ended while the driver was at it; to try again, delete ",
                         folder_.string())));
  }
  const bool counts = readable && flock(file, LOCK_EX | LOCK_NB) == 0;

  static std::shared_mutex& turns = *new std::shared_mutex();
  std::unique_lock own_turn(turns, std::defer_lock);
  std::shared_lock shared_turn(turns, std::defer_lock);
  deaths > 0 ? own_turn.lock() : shared_turn.lock();
  if (counts) std::ignore = write(file, "x", 1);
  const absl::Cleanup survive = [&] {
    if (!counts) return;
    std::ignore = ftruncate(file, 0);  // Another process may have opened it already.
    unlink(path.c_str());
  };
  return work();
}

}  // namespace litegpu
