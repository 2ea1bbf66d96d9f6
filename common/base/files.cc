#include "common/base/files.h"

#include <cerrno>
#include <fstream>

#include "common/os/os.h"

namespace litegpu {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, int64_t most_bytes) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error))
    return os::Failure(path, error ? error : std::make_error_code(std::errc::invalid_argument));
  const auto last_failure = [&] { return os::Failure(path, {errno, std::generic_category()}); };
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) return last_failure();
  const std::streamoff size = file.tellg();
  if (size < 0 || size > most_bytes)
    return Invalid(path.string(), " is larger than ", most_bytes, " bytes");
  std::string contents(size, '\0');
  if (!file.seekg(0).read(contents.data(), size)) return last_failure();
  return contents;
}

absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::string_view contents) {
  return os::WriteAndRename(path, contents);
}

absl::Status WithFolderLocked(const std::filesystem::path& folder,
                              absl::FunctionRef<absl::Status()> work) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return os::WithFolderLocked(folder, work);
}

absl::Status MakePrivateFolder(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  RETURN_IF_ERROR(os::MakeFolder(path));
  ASSIGN_OR_RETURN(const bool is_private, os::IsPrivateFolder(path));
  if (!is_private) {
    return absl::PermissionDeniedError(
        absl::StrCat(path.string(), " is not a folder that only this user or root can write to"));
  }
  std::error_code unreadable;
  const std::filesystem::directory_iterator first(path, unreadable);
  return unreadable ? os::Failure(path, unreadable) : absl::OkStatus();
}

}  // namespace litegpu
