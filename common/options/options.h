#ifndef LITEGPU_COMMON_OPTIONS_OPTIONS_H_
#define LITEGPU_COMMON_OPTIONS_OPTIONS_H_

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/device/optional_features.h"
#include "common/device/profile.h"
#include "common/tuning/tuner.h"

namespace litegpu {

// See docs/options.md.
struct Options {
  std::optional<Api> backend;
  std::string device = "gpu";
  bool fp16 = false;
  bool fall_back = true;
  bool place_all = false;
  bool fixed_sizes = false;
  bool prepare = false;
  TuningOptions tuning;
  std::optional<DeviceClass> defaults;
  const Profile* imitated = nullptr;  // The option `defaults`.
  const Profile* target = nullptr;
  std::vector<Feature> disabled;
  bool auto_cast = false;
  std::filesystem::path cache_dir;  // Empty for none.
  LogLevel log = LogLevel::kWarning;
  bool progress = false;
};

using OptionList = std::span<const std::pair<std::string, std::string>>;

// Keys and keyword values may have any letter case, and spaces around them. An
// unknown one is an error that lists the valid ones. The variable LITEGPU_OPTIONS
// is read first, so `list` overrides it.
absl::StatusOr<Options> ParseOptions(OptionList list);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_OPTIONS_OPTIONS_H_
