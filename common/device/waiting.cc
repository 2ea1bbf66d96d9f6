#include "common/device/waiting.h"

#include <set>
#include <string>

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

absl::Status CheckLaunchMarks(std::span<const Launch> launches, bool all,
                              std::span<const uint32_t> marks, size_t stride) {
  absl::Status skipped;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (!(all || launches[i].is_long) || marks[i * stride] != 0) continue;
    const std::string which = absl::StrCat("dispatch ", i + 1, " of ", launches.size());
    if (launches[i].is_long) {
      return DeviceFailure(absl::StrCat("the device did not finish ", which,
                                        ", perhaps at its watchdog's time limit"));
    }
    skipped.Update(Blame(launches[i].program, absl::InternalError("the driver skipped " + which)));
  }
  return skipped;
}

}  // namespace litegpu
