#ifndef LITEGPU_CONFORMANCE_FLAGS_H_
#define LITEGPU_CONFORMANCE_FLAGS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace litegpu::conformance {

// The program's command line.
class Flags {
 public:
  static absl::StatusOr<Flags> Parse(std::vector<std::string> arguments);

  bool Has(const std::string& name) const { return values_.contains(name); }
  std::string Text(const std::string& name, const std::string& absent = "") const;
  absl::StatusOr<uint32_t> Number(const std::string& name, uint32_t least, uint32_t absent) const;
  const std::map<std::string, std::string>& values() const { return values_; }
  // The second file of --compare.
  const std::string& operand() const { return operand_; }
  // The command that runs one case, with the flags that decide what it does.
  std::string ToRepeat(const std::string& text) const;

 private:
  std::string program_;
  std::map<std::string, std::string> values_;
  std::string operand_;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_FLAGS_H_
