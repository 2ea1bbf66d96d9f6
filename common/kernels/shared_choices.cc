#include "common/kernels/shared_choices.h"

#include <algorithm>
#include <string>
#include <utility>

namespace litegpu {

namespace {

double GroupCount(const Dispatch& dispatch) {
  return static_cast<double>(dispatch.groups[0] * dispatch.groups[1] * dispatch.groups[2]);
}

double ThreadCount(const Dispatch& dispatch) {
  return GroupCount(dispatch) *
         static_cast<double>(dispatch.group_size[0] * dispatch.group_size[1]);
}

// Whether `other` should take about as long as `own`. `full_round` is the multiply-adds of a
// round of its hot loop with few threads idle.
bool IsAsGood(const Dispatch& other, double full_round, const Dispatch& own, const Traits& traits) {
  constexpr double kMostGrowth = 1.05;
  // About a twentieth of what any dispatch takes.
  constexpr double kUnnoticedTime = 45e3;
  if (own.modelled_time > 0)
    return other.modelled_time <= own.modelled_time * kMostGrowth + kUnnoticedTime;

  constexpr double kLeastMultiplyAdds = 0.8;
  constexpr double kLeastBusyShare = 0.7;
  if (other.loop_multiply_adds <
      std::max(kLeastMultiplyAdds * own.loop_multiply_adds, kLeastBusyShare * full_round))
    return false;

  // Such work takes a microsecond at the peak. Its time is the launch's, and one thread's.
  constexpr double kShortSeconds = 1e-5;
  constexpr int64_t kMostExtraRounds = 2;
  constexpr double kShortThreadFlops = 1024;
  if (own.flops <= kShortSeconds * traits.flops_per_second) {
    return other.rounds <= std::max(own.rounds + kMostExtraRounds, own.rounds * 3 / 2) &&
           ThreadCount(other) <= 2 * ThreadCount(own) &&
           other.flops / ThreadCount(other) <=
               std::max(kShortThreadFlops, 1.5 * own.flops / ThreadCount(own));
  }

  // More threads load the same operands more often, and fewer leave the device emptier.
  constexpr double kMostThreads = 1.35;
  constexpr double kLeastThreads = 0.6;
  constexpr double kLeastGroups = 0.85;
  const double cores = traits.cores;
  const double full = cores * traits.threads_per_core;
  return ThreadCount(other) <= kMostThreads * ThreadCount(own) &&
         ThreadCount(other) >= kLeastThreads * std::min(ThreadCount(own), 2 * full) &&
         GroupCount(other) >= std::min(kLeastGroups * GroupCount(own), cores);
}

Digest SkeletonOf(const Dispatch& dispatch) {
  std::string text = dispatch.path;
  for (const SourcePiece& piece : dispatch.pieces) text += piece.content;
  return DigestOf(text);
}

}  // namespace

void SharedChoices::Share(Choice& choice, Dispatch& dispatch, const DeviceInfo& device,
                          Emitter emit) {
  // This bounds the time that an op takes to plan.
  constexpr ptrdiff_t kMostTried = 8;
  if (!dispatch.MayPassSizes()) return;
  std::vector<Taken>& taken = taken_[SkeletonOf(dispatch)];
  const Digest family = dispatch.FamilyKey();
  if (std::ranges::count(taken, family, &Taken::family) > 0) return;
  // A copy, as the steps that `emit` schedules may add to the list.
  const std::vector<Taken> latest(taken.rbegin(),
                                  taken.rbegin() + std::min(std::ssize(taken), kMostTried));
  for (const Taken& earlier : latest) {
    if (earlier.choice.variant != choice.variant) continue;
    std::optional<Dispatch> other = emit(earlier.choice);
    if (!other || other->FamilyKey() != earlier.family ||
        !IsAsGood(*other, earlier.loop_multiply_adds, dispatch, device.traits))
      continue;
    choice = earlier.choice;
    dispatch = *std::move(other);
    return;
  }
  taken.push_back({choice, family, dispatch.loop_multiply_adds});
}

}  // namespace litegpu
