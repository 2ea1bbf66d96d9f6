#include "common/kernels/scheduler.h"

#include <utility>

namespace litegpu {

Scheduler::Scheduler(Graph& graph, const Target& target, Chooser chooser)
    : graph_(graph), target_(target), chooser_(std::move(chooser)) {}

absl::Status Scheduler::Schedule(const Op& op) {
  if (const std::optional<Choice> choice = chooser_ ? chooser_(op, graph_) : std::nullopt) {
    if (Schedule(op, *choice).ok()) return absl::OkStatus();
  }
  return ScheduleDefault(op).status();
}

std::optional<Choice> Scheduler::DefaultFor(const Op& op) {
  const size_t first = dispatches_.size();
  const absl::StatusOr<Choice> choice = ScheduleDefault(op);
  dispatches_.resize(first);
  return choice.ok() ? std::optional(*choice) : std::nullopt;
}

absl::StatusOr<Choice> Scheduler::ScheduleDefault(const Op& op) {
  const DeviceInfo& model = device();
  absl::Status status = absl::InternalError("no kernel computes an op");
  for (const bool suited : {true, false}) {
    for (const Variant& variant : Variants()) {
      if (!variant.applies(op) || variant.suits(op, model) != suited) continue;
      Choice choice = DefaultChoice(variant, op, model);
      status = Schedule(op, choice);
      if (status.ok()) return choice;
    }
  }
  return status;
}

absl::Status Scheduler::Schedule(const Op& op, const Choice& choice) {
  if (!choice.variant->applies(op)) return Unsupported(choice.variant->name, " does not apply");
  const auto width = choice.config.find("width");
  if (width != choice.config.end() && width->second > device().max_vector_width())
    return Unsupported("the API has no vectors of ", width->second);

  const size_t first = dispatches_.size();
  const absl::Status status = choice.variant->emit(op, choice.config, *this);
  if (!status.ok()) dispatches_.resize(first);
  for (size_t i = first; i < dispatches_.size(); ++i) {
    dispatches_[i].origins = op.origins;
    if (dispatches_[i].choice.empty()) dispatches_[i].choice = choice.ToString();
  }
  return WithContext(choice.variant->name, status);
}

KernelWriter Scheduler::Kernel(absl::string_view name, const Config& config) const {
  return {graph_, target_, name, config.at("bake") != 0};
}

Operand Scheduler::Scratch(DataType type, int64_t count) {
  return graph_.Whole(graph_.AddValue({type, count}));
}

absl::Status Scheduler::Launch(KernelWriter& kernel, const Grid& groups, const Grid& group_size,
                               const Cost& cost) {
  if (cost.shared_bytes > device().limits.shared_bytes) {
    return Unsupported(cost.shared_bytes, " bytes of shared memory are above the device's ",
                       device().limits.shared_bytes);
  }
  // The margin is for the loops in accessors.
  if (device().quirks.loop_budget.value_or(0) > 0 &&
      cost.rounds > device().quirks.loop_budget.value_or(0) / 2) {
    return Unsupported("a thread would loop ", cost.rounds,
                       " times, and this driver cuts long loops short");
  }
  ASSIGN_OR_RETURN(std::vector<Dispatch> parts, std::move(kernel).Finish(groups, group_size));
  for (Dispatch& part : parts) {
    if (target_.refuses && target_.refuses(part))
      return Unsupported("the driver refuses the program");
    part.flops = cost.flops / static_cast<double>(parts.size());
    dispatches_.push_back(std::move(part));
  }
  return absl::OkStatus();
}

}  // namespace litegpu
