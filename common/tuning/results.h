#ifndef LITEGPU_COMMON_TUNING_RESULTS_H_
#define LITEGPU_COMMON_TUNING_RESULTS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/device/device_info.h"
#include "common/kernels/base/variant.h"
#include "common/tuning/problem.h"

namespace litegpu {

// The device that a result was measured on.
struct DeviceKey {
  static DeviceKey Of(const DeviceInfo& info);
  auto operator<=>(const DeviceKey&) const = default;

  std::string backend;
  std::string device_class;
  int64_t vendor = 0;
  std::string name;
  std::string driver;
};

// The variant is kept by name, so that a result which no longer fits is not lost.
struct TuningResult {
  // Nothing if no kernel has this variant and these parameters. One that is left out
  // has its plain value, so a variant can gain parameters.
  std::optional<Choice> AsChoice() const;

  std::string variant;
  NamedValues parameters;
  double microseconds = 0;
  // Whether the search ran to its end.
  bool finished = false;
};

// A set of results, and its JSON form; docs/tuning.md describes that.
class TuningResults {
 public:
  static constexpr int kFormat = 3;

  static absl::StatusOr<TuningResults> Parse(absl::string_view text);
  // Those that are built into the library.
  static const TuningResults& Shipped();
  std::string ToJson() const;

  const TuningResult* Find(const DeviceKey& device, const Problem& problem) const;
  // The best guess: from this device, its vendor or its class, and for the
  // problem or else the most similar one.
  std::optional<Choice> Suggest(const DeviceKey& device, const Problem& problem) const;

  // Whether it has results for this very device, under any driver.
  bool Knows(const DeviceKey& device) const;
  void Set(const DeviceKey& device, const Problem& problem, TuningResult result);
  // Of two results for one problem, keeps a finished one, and then the faster.
  void Merge(const TuningResults& other);
  size_t size() const;

  // How many results a device would take: those that were measured on it, and those of a similar
  // device or another driver.
  struct Fit {
    int exact = 0;
    int similar = 0;
  };
  Fit FitFor(const DeviceKey& device) const;
  // Fails if a device's backend is none of ours.
  absl::Status CheckBackends() const;

 private:
  std::map<DeviceKey, std::map<Problem, TuningResult>> devices_;
};

// A file that is not there holds no results.
absl::StatusOr<TuningResults> LoadResults(const std::filesystem::path& path);
// Changes the file's results under a lock, so that runs which overlap lose
// nothing. A file that cannot be read is left as it is.
absl::Status UpdateResults(const std::filesystem::path& path,
                           absl::FunctionRef<void(TuningResults&)> change);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_RESULTS_H_
