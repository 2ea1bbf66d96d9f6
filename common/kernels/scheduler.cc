#include "common/kernels/scheduler.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/status.h"
#include "common/kernels/catalog.h"
#include "common/kernels/products/faint_weights.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// The device with nothing optional, and with few registers.
DeviceInfo Weakened(DeviceInfo device) {
  constexpr int kFewRegisters = 32;
  device.features = {.subgroup_size = device.features.subgroup_size};
  device.limits.group_size = std::min<int64_t>(device.limits.group_size, 64);
  device.traits.registers = kFewRegisters;
  device.traits.fast_shared_memory = false;
  device.traits.fast_textures = false;
  return device;
}

// Each step is tried when no kernel of the steps before it fits, or the driver refuses them.
enum class Step { kSuited, kWeakened, kUnsuited, kPlain };

}  // namespace

absl::Status Scheduler::Schedule(const Op& op) {
  if (const std::optional<Op> scaled = WithWeightsScaledForHalf(op, graph(), device()))
    return Schedule(*scaled);
  if (FusesWeightsToCut(op, graph(), device())) {
    const Variant& steps = *FindVariant("steps");
    return Emit(op, {&steps, steps.plain});
  }
  ASSIGN_OR_RETURN(const std::vector<Op> parts, CutToFitBindings(op, graph(), device()));
  for (const Op& part : parts) RETURN_IF_ERROR(Schedule(part));
  return parts.empty() ? ScheduleUncut(op) : absl::OkStatus();
}

absl::StatusOr<Choice> Scheduler::ScheduleChosen(const Op& op) {
  if (const std::optional<Choice> choice = chooser_ ? chooser_(op, graph()) : std::nullopt) {
    if (Schedule(op, *choice).ok()) return *choice;
  }
  const size_t first = dispatches().size();
  ASSIGN_OR_RETURN(Choice choice, ScheduleDefault(op));
  // A variant that only schedules another op has left that op's dispatch.
  if (shared_ != nullptr && dispatches().size() == first + 1 &&
      dispatches().back().choice == choice.ToString())
    Share(op, choice);
  return choice;
}

void Scheduler::Share(const Op& op, Choice& choice) {
  Dispatch dispatch = std::move(TakeDispatches(dispatches().size() - 1).front());
  shared_->Share(choice, dispatch, device(), [&](const Choice& other) -> std::optional<Dispatch> {
    const size_t first = dispatches().size();
    Emit(op, other).IgnoreError();
    std::vector<Dispatch> emitted = TakeDispatches(first);
    return emitted.size() == 1 ? std::optional(std::move(emitted.front())) : std::nullopt;
  });
  dispatches().push_back(std::move(dispatch));
}

absl::Status Scheduler::Schedule(const Op& op, const Choice& choice) {
  if (!choice.variant->applies(op)) return Unsupported(choice.variant->name, " does not apply");
  return Emit(op, choice);
}

std::optional<Choice> Scheduler::ChoiceFor(const Op& op) {
  const size_t first = dispatches().size();
  const std::optional<Op> scaled = WithWeightsScaledForHalf(op, graph(), device());
  const absl::StatusOr<Choice> choice = ScheduleChosen(scaled.value_or(op));
  dispatches().resize(first);
  return choice.ok() ? std::optional(*choice) : std::nullopt;
}

absl::StatusOr<Choice> Scheduler::ScheduleDefault(const Op& op) {
  // The first failure is the one that says most.
  absl::Status failure;
  for (const Step step : {Step::kSuited, Step::kWeakened, Step::kUnsuited, Step::kPlain}) {
    const DeviceInfo model = step == Step::kSuited ? device() : Weakened(device());
    for (const Variant& variant : Variants()) {
      if (!variant.applies(op)) continue;
      if (step != Step::kPlain && variant.suits(op, graph(), model) == (step == Step::kUnsuited))
        continue;
      Choice choice = step == Step::kPlain ? Choice{&variant, variant.plain}
                                           : DefaultChoice(variant, op, model);
      const absl::Status status = Emit(op, choice);
      if (status.ok()) return choice;
      failure.Update(status);
    }
  }
  return failure.ok() ? absl::InternalError("no kernel computes an op") : failure;
}

}  // namespace litegpu
