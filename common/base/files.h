#ifndef LITEGPU_COMMON_BASE_FILES_H_
#define LITEGPU_COMMON_BASE_FILES_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "common/base/status.h"

namespace litegpu {

// Gives kNotFound if there is no such file, and refuses one above `most_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes);

// Readers see the old contents or the new, never a part. The umask says who may read.
absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::string_view contents);

// Runs `work` while no other process or thread does so for this folder, which is
// created if need be.
absl::Status WithFolderLocked(const std::filesystem::path& folder,
                              absl::FunctionRef<absl::Status()> work);

// Creates the folder if need be. Fails unless it can be read, and no one but this user or root can
// write to it. It may be read-only.
absl::Status MakePrivateFolder(const std::filesystem::path& path);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_BASE_FILES_H_
