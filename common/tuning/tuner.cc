#include "common/tuning/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iterator>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "common/base/parallel.h"
#include "common/base/status.h"
#include "common/tuning/op_search.h"

namespace litegpu {

// One search of one graph.
class Tuner::Run {
 public:
  Run(Tuner& tuner, const Builder& builder, const Precompiler& precompile, const DeviceCosts& costs)
      : tuner_(tuner), builder_(builder), precompile_(precompile), costs_(costs) {}

  absl::Status Search(const Graph& graph) {
    Trial whole(graph, builder_);
    ASSIGN_OR_RETURN(const std::unique_ptr<Executable> before, whole.Build(Stored()));
    // The last word takes one more such build, and its rounds.
    deadline_ -= Elapsed() + LastWordSeconds();
    for (const Op& op : graph.ops) Enter(Isolate(graph, op));
    // The first round is cheap and gains most; the second may not end in time.
    while (Entry* entry = Costliest()) {
      if (!std::exchange(entry->opened, true))
        Open(*entry);
      else
        Climb(*entry);
      entry->search.Rest();
      Report(*entry);
    }
    return gains_ > 0 ? KeepIfFaster(whole, *before) : absl::OkStatus();
  }

  bool cut_short() const { return cut_short_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    OpSearch search;
    int uses = 1;
    bool opened = false;
    bool finished = false;
    int climbs = 0;
    // What held before the search.
    Choice first = {};
    double first_seconds = 0;
  };

  Chooser Stored() const { return std::bind_front(&Tuner::Choose, &tuner_); }
  double Elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  double LastWordSeconds() const {
    constexpr double kLongest = 2;
    constexpr double kLargestShare = 0.1;
    return std::min(kLongest, kLargestShare * tuner_.options_.seconds);
  }

  // Whether there is time for work that is still to do.
  bool InTime() {
    cut_short_ = cut_short_ || Elapsed() >= deadline_;
    return !cut_short_;
  }

  bool IsTimed(const absl::Status& timing) {
    if (absl::IsUnavailable(timing) && !EndsPlanning(timing)) {
      tuner_.logger_.Log(LogLevel::kWarning, "tuning stopped: ", timing.message());
      tuner_.met_busy_machine_ = cut_short_ = true;
    }
    return timing.ok();
  }

  void Enter(Graph alone) {
    const Problem problem = Problem::Of(alone.ops.front(), alone);
    if (const auto known = entries_.find(problem); known != entries_.end()) {
      ++known->second.uses;
      return;
    }
    if (tuner_.IsFinished(problem) || !InTime()) return;
    ShowProgress();
    const auto lookup = [this](const Problem& one) { return tuner_.Lookup(one); };
    Entry entry = {
        OpSearch(std::move(alone), tuner_.target_, builder_, lookup, costs_.dispatch_seconds)};
    if (!IsTimed(entry.search.Start())) return;
    entry.first = entry.search.choice();
    entry.first_seconds = entry.search.seconds();
    // Pinned, or a neighbour's result would stand in for it unmeasured.
    Save(entry);
    entry.search.Rest();
    entries_.emplace(problem, std::move(entry));
  }

  Entry* Costliest() {
    const auto urgency = [](const Entry& entry) {
      return std::pair(!entry.opened, entry.search.seconds() * entry.uses / (1 + entry.climbs));
    };
    Entry* costliest = nullptr;
    for (auto& [problem, entry] : entries_) {
      if (!entry.finished && (costliest == nullptr || urgency(entry) > urgency(*costliest)))
        costliest = &entry;
    }
    return costliest != nullptr && InTime() ? costliest : nullptr;
  }

  void Save(const Entry& entry) const {
    Save(entry, entry.search.choice(), entry.search.seconds());
  }
  void Save(const Entry& entry, const Choice& choice, double seconds) const {
    tuner_.Store(entry.search.problem(), {choice.variant->name, choice.Named(),
                                          std::round(seconds * 1e7) / 10, entry.finished});
  }

  bool Try(Entry& entry, const Choice& choice) {
    if (!InTime()) return false;
    ShowProgress();
    if (!entry.search.Try(choice)) return false;
    ++gains_;
    if (std::ranges::count(winners_, choice) == 0) winners_.push_back(choice);
    Save(entry);
    return true;
  }

  // Whether one of them won. Compiling is most of a candidate's time, so each core takes one. With
  // `until_gain`, the batch in which one wins is the last.
  bool TryEach(Entry& entry, std::vector<Choice> choices, bool until_gain) {
    std::erase_if(choices, [&](const Choice& one) { return !entry.search.IsCandidate(one); });
    bool gained = false;
    for (std::span rest(choices); !rest.empty() && InTime() && !(gained && until_gain);) {
      const std::span batch = rest.first(std::min(rest.size(), ParallelThreads()));
      rest = rest.subspan(batch.size());
      precompile_(entry.search.DispatchesOf(batch));
      for (const Choice& choice : batch) gained |= Try(entry, choice);
    }
    return gained;
  }

  // Winners elsewhere are likely to win again.
  void TryWithWinners(Entry& entry, std::vector<Choice> choices) {
    constexpr ptrdiff_t kMostRecent = 12;
    std::copy_n(winners_.rbegin(), std::min(std::ssize(winners_), kMostRecent),
                std::back_inserter(choices));
    TryEach(entry, std::move(choices), /*until_gain=*/false);
  }

  void Open(Entry& entry) {
    TryWithWinners(entry, entry.search.Openings());
    for (Graph& part : entry.search.Parts()) Enter(std::move(part));
  }

  // One step uphill, after which another op may be the costliest.
  void Climb(Entry& entry) {
    ++entry.climbs;
    TryWithWinners(entry, {});
    if (TryEach(entry, entry.search.Neighbours(), /*until_gain=*/true)) return;
    // On a busy machine the neighbours may only have seemed no better.
    entry.finished = !cut_short_ && IsTimed(entry.search.Time());
    cut_short_ |= !entry.finished;
    Save(entry);
  }

  std::string Standing() const {
    const auto done =
        std::ranges::count_if(entries_, [](const auto& one) { return one.second.finished; });
    return absl::StrFormat("tuning, %.0f of %.0f s, %d of %d ops finished", Elapsed(),
                           tuner_.options_.seconds, done, entries_.size());
  }

  void ShowProgress() const { tuner_.logger_.Progress(Standing()); }

  void Report(const Entry& entry) const {
    tuner_.logger_.Log(
        LogLevel::kInfo,
        absl::StrFormat("%s: %s: %.1f -> %.1f us", Standing(), entry.search.problem().ToString(),
                        entry.first_seconds * 1e6, entry.search.seconds() * 1e6));
  }

  // Ops were timed alone, with warm caches, so the whole graph has the last word.
  absl::Status KeepIfFaster(Trial& whole, Executable& before) {
    constexpr int kRounds = 31;
    whole.ForgetResults();
    ASSIGN_OR_RETURN(const std::unique_ptr<Executable> after, whole.Build(Stored()));
    // A GPU's own clock does not count what a busy host adds.
    const auto seconds_of = [&](Executable& executable) {
      return tuner_.target_.device.software() ? whole.WallSeconds(executable)
                                              : DeviceSeconds(executable, /*dispatch_seconds=*/0);
    };
    std::vector<double> ratios;
    for (const double end = Elapsed() + LastWordSeconds();
         ratios.size() < 3 || (ratios.size() < kRounds && Elapsed() < end);) {
      ASSIGN_OR_RETURN(const double old_seconds, seconds_of(before));
      ASSIGN_OR_RETURN(const double new_seconds, seconds_of(*after));
      ratios.push_back(new_seconds / old_seconds);
    }
    if (Median(ratios) < 1) return absl::OkStatus();
    tuner_.logger_.Log(LogLevel::kInfo,
                       "tuning made the whole graph no faster, so its earlier choices stay");
    for (const auto& [problem, entry] : entries_) Save(entry, entry.first, entry.first_seconds);
    return absl::OkStatus();
  }

  Tuner& tuner_;
  const Builder& builder_;
  const Precompiler& precompile_;
  DeviceCosts costs_;
  Clock::time_point start_ = Clock::now();
  double deadline_ = tuner_.options_.seconds;
  bool cut_short_ = false;
  std::map<Problem, Entry> entries_;
  std::vector<Choice> winners_;
  int gains_ = 0;
};

Tuner::Tuner(const Target& target, TuningOptions options, Logger logger)
    : target_(target), options_(std::move(options)), logger_(std::move(logger)) {
  if (options_.mode == TuningOptions::Mode::kOff || options_.file.empty()) return;
  absl::StatusOr<TuningResults> stored = LoadResults(options_.file);
  if (stored.ok()) {
    results_ = *std::move(stored);
    return;
  }
  logger_.Log(LogLevel::kWarning, stored.status().message());
  options_.file.clear();
}

std::optional<Choice> Tuner::Lookup(const Problem& problem) {
  const DeviceKey device = DeviceKey::Of(target_.device);
  const TuningResults& shipped = TuningResults::Shipped();
  const std::lock_guard lock(mutex_);
  for (const TuningResults* results : {&std::as_const(results_), &shipped}) {
    const TuningResult* exact = results->Find(device, problem);
    if (std::optional<Choice> choice = exact != nullptr ? exact->AsChoice() : std::nullopt) {
      choice->by = ChosenBy::kTuning;
      return choice;
    }
  }
  std::optional<Choice> choice = results_.Suggest(device, problem);
  // Another GPU's tiles suit its own number of cores, which the defaults know of.
  if (!choice && (target_.device.traits.portable_tilings || shipped.Knows(device)))
    choice = shipped.Suggest(device, problem);
  if (choice) choice->by = ChosenBy::kBorrowing;
  return choice;
}

bool Tuner::IsFinished(const Problem& problem) {
  const std::lock_guard lock(mutex_);
  const TuningResult* result = results_.Find(DeviceKey::Of(target_.device), problem);
  return result != nullptr && result->finished && result->AsChoice();
}

void Tuner::Store(const Problem& problem, const TuningResult& result) {
  const auto set = [&](TuningResults& results) {
    results.Set(DeviceKey::Of(target_.device), problem, result);
  };
  const std::lock_guard lock(mutex_);
  set(results_);
  if (options_.file.empty()) return;
  if (const absl::Status saved = UpdateResults(options_.file, set); !saved.ok()) {
    logger_.Log(LogLevel::kWarning, "tuning results are not saved: ", saved.message());
    options_.file.clear();
  }
}

std::optional<Choice> Tuner::Choose(const Op& op, const Graph& graph) {
  return options_.mode == TuningOptions::Mode::kOff ? std::nullopt : Lookup(Problem::Of(op, graph));
}

absl::Status Tuner::Search(const Graph& graph, const Builder& builder,
                           const Precompiler& precompile, const DeviceCosts& costs) {
  const std::lock_guard lock(search_mutex_);
  Run run(*this, builder, precompile, costs);
  absl::Status status = run.Search(graph);
  logger_.Progress("");
  if (run.cut_short()) ++unfinished_searches_;
  return status;
}

}  // namespace litegpu
