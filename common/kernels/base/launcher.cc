#include "common/kernels/base/launcher.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/base/status.h"

namespace litegpu {

Operand Launcher::Scratch(DataType type, int64_t count) {
  return graph_.Whole(graph_.AddValue({type, count}));
}

std::vector<Dispatch> Launcher::TakeDispatches(size_t first) {
  std::vector<Dispatch> taken;
  std::ranges::move(std::span(dispatches_).subspan(first), std::back_inserter(taken));
  dispatches_.resize(first);
  return taken;
}

absl::Status Launcher::Launch(KernelWriter& kernel, const Grid& groups, const Grid& group_size,
                              const Cost& cost) {
  if (cost.shared_bytes > device().limits.shared_bytes) {
    return Unsupported(cost.shared_bytes, " bytes of shared memory are above the device's ",
                       device().limits.shared_bytes);
  }
  // The margin is for the loops in accessors.
  const std::optional<int64_t> budget = device().quirks.loop_budget;
  if (budget && cost.rounds > *budget / 2) {
    return Unsupported("a thread would loop ", cost.rounds,
                       " times, and this driver cuts long loops short");
  }
  const auto threads =
      static_cast<double>(groups[0] * groups[1] * groups[2] * group_size[0] * group_size[1]);
  ASSIGN_OR_RETURN(std::vector<Dispatch> parts,
                   std::move(kernel).Finish(groups, group_size, cost.flops));
  for (Dispatch& part : parts) {
    if (target_.refuses && target_.refuses(part))
      return Unsupported("the driver refuses the program");
    part.rounds = cost.rounds;
    part.modelled_time = cost.modelled_time;
    part.shared_bytes = cost.shared_bytes;
    if (cost.hot_rounds > 0)
      part.loop_multiply_adds = cost.flops / 2 / threads / static_cast<double>(cost.hot_rounds);
    part.inner_trips = static_cast<int>(cost.inner_trips);
    dispatches_.push_back(std::move(part));
  }
  return absl::OkStatus();
}

absl::Status Launcher::Emit(const Op& op, const Choice& choice, VaryingSizes* varying) {
  const size_t first = dispatches_.size();
  const KernelWriter::Options outer = options_;
  absl::Status status;
  // Where bindings run short, weights give up their own, and with it their sharing.
  for (int apart = device().limits.bindings - 1; apart >= 0; --apart) {
    options_ = {.specialize = choice.specializes(), .weights_apart = apart, .varying = varying};
    status = choice.variant->emit(op, choice.values, *this);
    if (!status.ok()) dispatches_.resize(first);
    if (!HasCause(status, Cause::kTooManyBuffers)) break;
  }
  options_ = outer;
  for (size_t i = first; i < dispatches_.size(); ++i) {
    dispatches_[i].origins = op.origins;
    if (!dispatches_[i].choice.empty()) continue;
    dispatches_[i].choice = choice.ToString();
    dispatches_[i].chosen_by = choice.by;
  }
  return WithContext(choice.variant->name, status);
}

bool LeavesIdle(const DeviceInfo& device, int64_t threads) {
  return threads * 2 < int64_t{device.traits.cores} * device.traits.threads_per_core;
}

int64_t MostRounds(const DeviceInfo& device, int64_t threads) {
  // On an empty GPU nothing hides the wait for each round's loads.
  constexpr int64_t kWhenEmpty = 256;
  constexpr int64_t kWhenFull = 1 << 14;
  const int64_t most = LeavesIdle(device, threads) ? kWhenEmpty : kWhenFull;
  return std::min(most, device.quirks.loop_budget.value_or(4 * most) / 4);
}

}  // namespace litegpu
