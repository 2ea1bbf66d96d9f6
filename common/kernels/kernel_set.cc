#include "common/kernels/kernel_set.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/graph/work.h"

namespace litegpu {

namespace {

std::set<Digest> ConstantsOf(const std::vector<Dispatch>& dispatches) {
  std::set<Digest> keys;
  for (const Dispatch& dispatch : dispatches) {
    for (const PackedConstants& constants : dispatch.constants) keys.insert(constants.Key());
  }
  return keys;
}

}  // namespace

class KernelSet::AnySizeScheduler : public Scheduler {
 public:
  enum class Goal {
    kLearn,        // Shows the op to each of its kernels.
    kLearnAndAdd,  // Also adds a kernel if all were chosen for far more or far less work.
    kNearest,
    kCompiled,  // The nearest kernel whose programs the set has, or else the nearest.
  };

  AnySizeScheduler(KernelSet& set, Goal goal, Graph& graph, const Target& target, Chooser chooser)
      : Scheduler(graph, target),
        set_(set),
        goal_(goal),
        at_this_size_(graph, target, std::move(chooser)),
        scope_{&set.ops_} {}

 private:
  using Dispatches = std::vector<Dispatch>;
  struct Scope {
    KernelsByOp* ops;
    std::map<std::pair<int, size_t>, int> counts = {};
  };

  absl::Status ScheduleUncut(const Op& op) override {
    const int node = op.origins.empty() ? -1 : op.origins.front();
    const size_t primitive = op.primitive.index();
    std::list<Candidate>& kernels =
        (*scope_.ops)[{node, primitive, scope_.counts[{node, primitive}]++}];
    std::optional<Dispatches> chosen = Best(op, kernels);
    if (!chosen || (goal_ == Goal::kLearnAndAdd && AreAllFar(kernels, op)))
      AddKernel(op, kernels, chosen);
    if (!chosen) {
      // The driver may refuse a general program and take one for this size.
      RETURN_IF_ERROR(at_this_size_.Schedule(op));
      chosen = at_this_size_.TakeDispatches(0);
    }
    for (Dispatch& dispatch : *chosen) {
      if (goal_ == Goal::kCompiled && scope_.ops == &set_.ops_)
        set_.programs_.insert(dispatch.ProgramKey());
      dispatches().push_back(std::move(dispatch));
    }
    return absl::OkStatus();
  }

  static double Distance(const Candidate& kernel, const Op& op) {
    return std::abs(std::log2((kernel.flops + 1) / (Flops(op) + 1)));
  }

  static bool AreAllFar(const std::list<Candidate>& kernels, const Op& op) {
    constexpr double kMostDoublings = 1.9;
    return std::ranges::all_of(
        kernels, [&](const Candidate& kernel) { return Distance(kernel, op) > kMostDoublings; });
  }

  std::optional<Dispatches> Best(const Op& op, std::list<Candidate>& kernels) {
    std::vector<Candidate*> nearest_first;
    for (Candidate& kernel : kernels) nearest_first.push_back(&kernel);
    std::ranges::stable_sort(nearest_first, {},
                             [&](const Candidate* kernel) { return Distance(*kernel, op); });
    const auto is_compiled = [&](const Dispatch& dispatch) {
      return set_.programs_.contains(dispatch.ProgramKey());
    };
    std::optional<Dispatches> nearest;
    for (Candidate* kernel : nearest_first) {
      std::optional<Dispatches> emitted = Try(op, *kernel);
      if (!emitted) continue;
      if (goal_ == Goal::kNearest ||
          (goal_ == Goal::kCompiled && std::ranges::all_of(*emitted, is_compiled)))
        return emitted;
      if (!nearest) nearest = std::move(emitted);
    }
    return nearest;
  }

  // Adds the choice for this size, unless it would need another copy of the weights than `chosen`.
  void AddKernel(const Op& op, std::list<Candidate>& kernels, std::optional<Dispatches>& chosen) {
    const std::optional<Choice> choice = at_this_size_.ChoiceFor(op);
    if (!choice) return;
    Candidate kernel = {choice->Unspecialized(), Flops(op)};
    if (std::ranges::count(kernels, kernel.choice, &Candidate::choice) > 0) return;
    std::optional<Dispatches> emitted = Try(op, kernel);
    if (!emitted || (chosen && ConstantsOf(*chosen) != ConstantsOf(*emitted))) return;
    kernels.push_back(std::move(kernel));
    chosen = std::move(emitted);
  }

  std::optional<Dispatches> Try(const Op& op, Candidate& kernel) {
    if (!kernel.choice.variant->applies(op)) return std::nullopt;
    const size_t first = dispatches().size();
    Scope outer = std::exchange(scope_, {&kernel.steps});
    const absl::Status status = Emit(op, kernel.choice, &kernel.sizes);
    scope_ = std::move(outer);
    return status.ok() ? std::optional(TakeDispatches(first)) : std::nullopt;
  }

  KernelSet& set_;
  Goal goal_;
  Scheduler at_this_size_;
  Scope scope_;
};

std::vector<Dispatch> KernelSet::Learn(std::span<Graph> samples, const Target& target,
                                       const Chooser& chooser, bool one_each) {
  using enum AnySizeScheduler::Goal;
  std::vector<Dispatch> needed;
  // In the second round, the kernels that later samples have added meet the earlier samples.
  for (const auto goal : {one_each ? kLearn : kLearnAndAdd, kLearn, kNearest}) {
    for (Graph& graph : samples) {
      AnySizeScheduler scheduler(*this, goal, graph, target, chooser);
      // A sample may be larger than the device can take.
      for (const Op& op : graph.ops) scheduler.Schedule(op).IgnoreError();
      for (Dispatch& dispatch : scheduler.dispatches()) {
        if (goal == kNearest && programs_.insert(dispatch.ProgramKey()).second)
          needed.push_back(std::move(dispatch));
      }
    }
  }
  return needed;
}

std::unique_ptr<Scheduler> KernelSet::SchedulerFor(Graph& graph, const Target& target,
                                                   Chooser chooser) {
  return std::make_unique<AnySizeScheduler>(*this, AnySizeScheduler::Goal::kCompiled, graph, target,
                                            std::move(chooser));
}

}  // namespace litegpu
