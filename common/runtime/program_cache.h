#ifndef LITEGPU_COMMON_RUNTIME_PROGRAM_CACHE_H_
#define LITEGPU_COMMON_RUNTIME_PROGRAM_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "common/base/digest.h"

namespace litegpu {

// Compiled programs on disk. It is only a cache: any failure counts as a miss.
//
// An entry is a checksum and the bytes, in a file that appears by renaming, so
// processes can share the folder and damage never reaches a driver. A driver
// runs what it is given, so only a folder that no other user can write to is trusted.
class ProgramCache {
 public:
  static constexpr int64_t kDefaultBytes = int64_t{256} << 20;

  // An empty `folder` turns the cache off.
  explicit ProgramCache(std::filesystem::path folder, int64_t most_bytes = kDefaultBytes);

  bool enabled() const { return !folder_.empty(); }
  bool writable() const { return writable_; }
  std::optional<std::string> Load(const Digest& key) const;
  void Store(const Digest& key, absl::string_view bytes) const;
  // Removes the entries used longest ago until the folder is within its size.
  void Trim() const;

  static std::string Encode(const Digest& key, absl::string_view bytes);
  static std::optional<std::string> Decode(const Digest& key, absl::string_view entry);

 private:
  std::filesystem::path folder_;
  int64_t most_bytes_;
  bool writable_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_PROGRAM_CACHE_H_
