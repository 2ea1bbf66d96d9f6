#ifndef LITEGPU_COMMON_RUNTIME_TRANSFERS_H_
#define LITEGPU_COMMON_RUNTIME_TRANSFERS_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "common/runtime/arena.h"

namespace litegpu {

// What a call copies between the caller's memory and the device, and the checks on its results.
class Transfers {
 public:
  Transfers() = default;
  // Adds its copies to `commands`.
  Transfers(const Graph& graph, const PlanArena& arena, Commands& commands);

  void CopyIn(std::span<const std::byte* const> inputs, Recording& recording) const;
  // Leaves the outputs as they were if a check fails.
  absl::Status CheckAndCopyOut(std::span<const std::byte* const> inputs, Recording& recording,
                               std::span<std::byte* const> outputs) const;

 private:
  struct Upload {
    size_t input;
    int64_t bytes;
  };
  // A constant, one of the recording's outputs, or an input passed through.
  struct Result {
    Value value;
    std::optional<size_t> download;
    std::optional<size_t> input;
  };

  std::vector<Upload> uploads_;
  // The graph's outputs, and then the value of each check.
  std::vector<Result> results_;
  std::vector<RangeCheck> checks_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_RUNTIME_TRANSFERS_H_
