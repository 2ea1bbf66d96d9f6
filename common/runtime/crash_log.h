#ifndef LITEGPU_COMMON_RUNTIME_CRASH_LOG_H_
#define LITEGPU_COMMON_RUNTIME_CRASH_LOG_H_

#include <filesystem>

#include "absl/functional/function_ref.h"
#include "common/base/digest.h"
#include "common/base/status.h"

namespace litegpu {

// Keeps from a driver the work that crashes it, with no signal handler. Work has a file for as long
// as it runs, and its process a lock on that, so a file with no lock tells of a death.
//
// That process may only have been killed, or crashed by another thread's work. So such work is
// tried once more, alone, and is refused if it is again the last thing that a process does.
class CrashLog {
 public:
  // An empty `folder`, or one that is not private to the user, turns the log off.
  explicit CrashLog(std::filesystem::path folder);

  // Gives what `work` does, or an Aborted error with Cause::kProgramRefused.
  absl::Status Attempt(const Digest& key, absl::FunctionRef<absl::Status()> work) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_CRASH_LOG_H_
