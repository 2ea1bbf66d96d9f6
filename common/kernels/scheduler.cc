#include "common/kernels/scheduler.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/status.h"
#include "common/kernels/catalog.h"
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
  if (FusesWeightsToCut(op, graph(), device())) {
    const Variant& steps = *FindVariant("steps");
    return Emit(op, {&steps, steps.plain});
  }
  ASSIGN_OR_RETURN(const std::vector<Op> parts, CutToFitBindings(op, graph(), device()));
  for (const Op& part : parts) RETURN_IF_ERROR(Schedule(part));
  if (!parts.empty()) return absl::OkStatus();
  if (const std::optional<Choice> choice = chooser_ ? chooser_(op, graph()) : std::nullopt) {
    if (Schedule(op, *choice).ok()) return absl::OkStatus();
  }
  return ScheduleDefault(op).status();
}

absl::Status Scheduler::Schedule(const Op& op, const Choice& choice) {
  if (!choice.variant->applies(op)) return Unsupported(choice.variant->name, " does not apply");
  return Emit(op, choice);
}

std::optional<Choice> Scheduler::DefaultFor(const Op& op) {
  const size_t first = dispatches().size();
  const absl::StatusOr<Choice> choice = ScheduleDefault(op);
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
                                           : DefaultChoice(variant, op, model, graph().shapes_vary);
      const absl::Status status = Emit(op, choice);
      if (status.ok()) return choice;
      failure.Update(status);
    }
  }
  return failure.ok() ? absl::InternalError("no kernel computes an op") : failure;
}

}  // namespace litegpu
