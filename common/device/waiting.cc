#include "common/device/waiting.h"

#include <set>

namespace litegpu {

std::chrono::milliseconds FirstRunTimeout(const Commands& commands, const DeviceInfo& device) {
  constexpr std::chrono::minutes kTimeToCompile(2);
  if (!device.quirks.compiles_at_launch) return commands.timeout;
  std::set<const Program*> programs;
  for (const Launch& launch : commands.launches) programs.insert(launch.program);
  return commands.timeout + std::ssize(programs) * kTimeToCompile;
}

absl::Status CheckMarks(std::span<const uint32_t> marks, uint32_t expected) {
  for (size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] != expected) {
      return DeviceFailure(absl::StrCat("the device dropped submission ", i + 1, " of ",
                                        marks.size(), ", perhaps at its watchdog's time limit"));
    }
  }
  return absl::OkStatus();
}

}  // namespace litegpu
