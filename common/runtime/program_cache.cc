#include "common/runtime/program_cache.h"

#include <algorithm>
#include <vector>

#include "common/base/files.h"
#include "common/os/os.h"

namespace litegpu {

namespace {

namespace fs = std::filesystem;

std::string Checksum(const Digest& key, absl::string_view bytes) {
  return ToHex(DigestOf(ToHex(key) + ToHex(DigestOf(bytes))));
}

}  // namespace

ProgramCache::ProgramCache(fs::path folder, int64_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {
  if (enabled() && !MakePrivateFolder(folder_).ok()) folder_.clear();
  writable_ = enabled() && os::IsWritable(folder_);
}

std::string ProgramCache::Encode(const Digest& key, absl::string_view bytes) {
  return absl::StrCat(Checksum(key, bytes), bytes);
}

std::optional<std::string> ProgramCache::Decode(const Digest& key, absl::string_view entry) {
  const size_t header = ToHex(key).size();
  if (entry.size() <= header || entry.substr(0, header) != Checksum(key, entry.substr(header)))
    return std::nullopt;
  return std::string(entry.substr(header));
}

std::optional<std::string> ProgramCache::Load(const Digest& key) const {
  if (!enabled()) return std::nullopt;
  const fs::path path = folder_ / ToHex(key);
  const absl::StatusOr<std::string> entry = ReadFile(path, most_bytes_);
  if (!entry.ok()) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return Decode(key, *entry);
}

void ProgramCache::Store(const Digest& key, absl::string_view bytes) const {
  if (writable()) WriteFileAtomically(folder_ / ToHex(key), Encode(key, bytes)).IgnoreError();
}

void ProgramCache::Trim() const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  const size_t name_length = ToHex({}).size();
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    // Only our entries, and what a killed writer left of one, may be removed.
    if (file->path().filename().string().find_first_not_of("0123456789abcdef") < name_length ||
        file->path().stem().string().size() != name_length)
      continue;
    std::error_code gone;
    const Entry entry = {file->last_write_time(gone), static_cast<int64_t>(file->file_size(gone)),
                         file->path()};
    if (!gone) entries.push_back(entry);
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > most_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace litegpu
