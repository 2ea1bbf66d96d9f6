#include "common/tuning/op_search.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <thread>
#include <utility>

#include "common/base/status.h"
#include "common/kernels/catalog.h"

namespace litegpu {
namespace {

// A smaller gain may be noise, and each new choice may be one more program.
constexpr double kWinningRatio = 0.95;
// After each count of rounds, a candidate above its ratio has lost.
constexpr auto kHeats =
    std::to_array<std::pair<size_t, double>>({{1, 2}, {3, 1.15}, {7, 1}, {21, kWinningRatio}});
// Slow ops are timed well enough in fewer rounds.
constexpr double kLongestRace = 0.5;

}  // namespace

OpSearch::OpSearch(Graph alone, const Target& target, Builder builder, Lookup lookup,
                   double dispatch_seconds)
    : trial_(std::move(alone), std::move(builder)),
      target_(target),
      lookup_(std::move(lookup)),
      dispatch_seconds_(dispatch_seconds),
      problem_(Problem::Of(op(), trial_.graph())) {}

bool OpSearch::Fits(const Choice& choice) const {
  Graph scratch = trial_.graph();
  return Scheduler(scratch, target_).Schedule(op(), choice).ok();
}

bool OpSearch::IsCandidate(const Choice& choice) const {
  return !tried_.contains(choice.ToString()) && Fits(choice);
}

std::vector<Dispatch> OpSearch::DispatchesOf(std::span<const Choice> choices) const {
  Graph scratch = trial_.graph();
  Scheduler scheduler(scratch, target_, [&](const Op& part, const Graph& graph) {
    return lookup_(Problem::Of(part, graph));
  });
  for (const Choice& choice : choices) scheduler.Schedule(op(), choice).IgnoreError();
  return std::move(scheduler.dispatches());
}

absl::StatusOr<std::unique_ptr<Executable>> OpSearch::Build(const Choice& choice) {
  bool outermost = true;
  return trial_.Build([&](const Op& op, const Graph& graph) {
    return std::exchange(outermost, false) ? choice : lookup_(Problem::Of(op, graph));
  });
}

absl::Status OpSearch::Start() {
  Graph scratch = trial_.graph();
  const std::optional<Choice> plain = Scheduler(scratch, target_).ChoiceFor(op());
  if (!plain) return Unsupported("no kernel fits ", problem_.ToString());
  // The default's result, which conformance vouches for, is the expected one.
  ASSIGN_OR_RETURN(best_, Build(choice_ = *plain));
  if (const std::optional<Choice> stored = lookup_(problem_);
      stored && stored != plain && Fits(*stored)) {
    if (absl::StatusOr<std::unique_ptr<Executable>> built = Build(*stored); built.ok()) {
      best_ = *std::move(built);
      choice_ = *stored;
    }
  }
  tried_.insert(choice_.ToString());
  return Time();
}

absl::Status OpSearch::Time() {
  constexpr int kAttempts = 10;
  constexpr std::chrono::milliseconds kPause(100);
  constexpr size_t kSamples = 9;
  // Other work holds a core or a GPU for a time slice, which is far longer than any jitter.
  constexpr double kHarmlessSpread = 1e-3;
  constexpr double kSteadySpread = 0.3;
  if (best_ == nullptr) {
    ASSIGN_OR_RETURN(best_, Build(choice_));
  }
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::vector<double> samples;
    while (samples.size() < 3 || (samples.size() < kSamples &&
                                  std::reduce(samples.begin(), samples.end()) < kLongestRace)) {
      ASSIGN_OR_RETURN(samples.emplace_back(), DeviceSeconds(*best_, dispatch_seconds_));
    }
    const double spread = Quantile(samples, 0.75) - Quantile(samples, 0.25);
    if (spread <= std::max(kHarmlessSpread, kSteadySpread * Median(samples))) {
      seconds_ = Median(samples);
      return absl::OkStatus();
    }
    std::this_thread::sleep_for(kPause);
  }
  return absl::UnavailableError("the machine is too busy to time kernels");
}

// The two take turns, so that a busy machine slows both alike.
absl::StatusOr<bool> OpSearch::Race(Executable& candidate) {
  std::vector<double> ratios;
  std::vector<double> times;
  for (const auto& [rounds, limit] : kHeats) {
    while (ratios.size() < rounds &&
           (ratios.size() < 3 || seconds_ * static_cast<double>(ratios.size()) < kLongestRace)) {
      ASSIGN_OR_RETURN(const double held, DeviceSeconds(*best_, dispatch_seconds_));
      ASSIGN_OR_RETURN(times.emplace_back(), DeviceSeconds(candidate, dispatch_seconds_));
      ratios.push_back(times.back() / held);
    }
    if (!(Median(ratios) <= limit)) return false;
  }
  // Noise can give a good median, but hardly three wins in every four rounds.
  if (Quantile(ratios, 0.75) >= 1) return false;
  seconds_ = Median(times);
  return true;
}

bool OpSearch::Try(const Choice& choice) {
  if (!tried_.insert(choice.ToString()).second || !Fits(choice)) return false;
  absl::StatusOr<std::unique_ptr<Executable>> candidate = Build(choice);
  if (candidate.ok() && best_ == nullptr) best_ = Build(choice_).value_or(nullptr);
  if (!candidate.ok() || best_ == nullptr || !Race(**candidate).value_or(false)) return false;
  best_ = *std::move(candidate);
  choice_ = choice;
  return true;
}

std::vector<Choice> OpSearch::Openings() const {
  std::vector<Choice> choices;
  for (const Variant& variant : Variants()) {
    if (variant.applies(op())) choices.push_back(DefaultChoice(variant, op(), target_.device));
  }
  return choices;
}

std::vector<Choice> OpSearch::Neighbours() const {
  const std::vector<Parameter>& space = choice_.variant->space;
  const auto step = [&](Choice choice, size_t parameter, int by) {
    const std::vector<int>& values = space[parameter].values;
    const auto position = std::ranges::find(values, choice.values[parameter]) - values.begin();
    choice.values[parameter] =
        values[std::clamp<ptrdiff_t>(position + by, 0, std::ssize(values) - 1)];
    return choice;
  };
  std::vector<Choice> choices;
  for (size_t i = 0; i < space.size(); ++i)
    choices.insert(choices.end(), {step(choice_, i, 1), step(choice_, i, -1)});
  for (size_t i = 0; i < space.size(); ++i) {
    const std::optional<size_t> other = space[i].trades_with;
    if (!other) continue;
    for (const int by : {1, -1}) choices.push_back(step(step(choice_, *other, by), i, -by));
  }
  return choices;
}

std::vector<Graph> OpSearch::Parts() const {
  std::vector<Graph> parts;
  Graph scratch = trial_.graph();
  const Chooser collect = [&](const Op& part, const Graph& graph) {
    parts.push_back(Isolate(graph, part));
    return std::nullopt;
  };
  Scheduler(scratch, target_, collect).Schedule(op(), choice_).IgnoreError();
  return parts;
}

}  // namespace litegpu
