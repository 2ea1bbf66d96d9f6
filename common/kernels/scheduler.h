#ifndef LITEGPU_COMMON_KERNELS_SCHEDULER_H_
#define LITEGPU_COMMON_KERNELS_SCHEDULER_H_

#include <functional>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/kernels/base/launcher.h"
#include "common/kernels/base/variant.h"

namespace litegpu {

// Overrides the default choice for an op, as tuning and conformance do.
using Chooser = std::function<std::optional<Choice>(const Op& op, const Graph& graph)>;

// Turns ops into dispatches, by choosing a variant for each and running it.
class Scheduler : public Launcher {
 public:
  // Variants may add scratch values to `graph`.
  Scheduler(Graph& graph, const Target& target, Chooser chooser = nullptr)
      : Launcher(graph, target), chooser_(std::move(chooser)) {}

  // Takes the chooser's choice if it fits, and otherwise the first default that does.
  absl::Status Schedule(const Op& op) override;
  // Leaves the dispatches as they were if it fails.
  absl::Status Schedule(const Op& op, const Choice& choice);
  // The first default that fits, or nothing.
  std::optional<Choice> DefaultFor(const Op& op);

 private:
  absl::StatusOr<Choice> ScheduleDefault(const Op& op);

  Chooser chooser_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_SCHEDULER_H_
