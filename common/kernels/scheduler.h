#ifndef LITEGPU_COMMON_KERNELS_SCHEDULER_H_
#define LITEGPU_COMMON_KERNELS_SCHEDULER_H_

#include <functional>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/kernels/base/launcher.h"
#include "common/kernels/base/variant.h"
#include "common/kernels/shared_choices.h"

namespace litegpu {

// Overrides the default choice for an op, as tuning and conformance do.
using Chooser = std::function<std::optional<Choice>(const Op& op, const Graph& graph)>;

// Turns ops into dispatches, by choosing a variant for each and running it.
class Scheduler : public Launcher {
 public:
  // Variants may add scratch values to `graph`. With `shared`, an op may take another's default.
  Scheduler(Graph& graph, const Target& target, Chooser chooser = nullptr,
            SharedChoices* shared = nullptr)
      : Launcher(graph, target), chooser_(std::move(chooser)), shared_(shared) {}

  // Takes the chooser's choice if it fits, and otherwise the first default that does.
  absl::Status Schedule(const Op& op) override;
  // Leaves the dispatches as they were if it fails.
  absl::Status Schedule(const Op& op, const Choice& choice);
  // What Schedule would take for an op whose weights fit their bindings, or nothing.
  std::optional<Choice> ChoiceFor(const Op& op);

 protected:
  virtual absl::Status ScheduleUncut(const Op& op) { return ScheduleChosen(op).status(); }

 private:
  absl::StatusOr<Choice> ScheduleChosen(const Op& op);
  // For the default `choice`, which has given the last dispatch.
  void Share(const Op& op, Choice& choice);
  absl::StatusOr<Choice> ScheduleDefault(const Op& op);

  Chooser chooser_;
  SharedChoices* shared_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_SCHEDULER_H_
