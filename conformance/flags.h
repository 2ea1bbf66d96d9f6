#ifndef LITEGPU_CONFORMANCE_FLAGS_H_
#define LITEGPU_CONFORMANCE_FLAGS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace litegpu::conformance {

// The program's command line.
class Flags {
 public:
  static absl::StatusOr<Flags> Parse(int count, char** words);
  // As one word for a shell.
  static std::string Quoted(const std::string& word);

  bool Has(const std::string& name) const { return values_.contains(name); }
  std::string Text(const std::string& name, const std::string& absent = "") const;
  absl::StatusOr<uint32_t> Number(const std::string& name, uint32_t least, uint32_t absent) const;
  // The flags that decide what a case does.
  std::string ToRepeat() const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_FLAGS_H_
