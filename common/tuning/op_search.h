#ifndef LITEGPU_COMMON_TUNING_OP_SEARCH_H_
#define LITEGPU_COMMON_TUNING_OP_SEARCH_H_

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/tuning/results.h"
#include "common/tuning/trial.h"

namespace litegpu {

// The search for one op: candidates are checked, then raced against the best.
class OpSearch {
 public:
  // `lookup` chooses for the ops that a variant schedules in its turn.
  using Lookup = std::function<std::optional<Choice>(const Problem&)>;
  OpSearch(Graph alone, const Target& target, Builder builder, Lookup lookup,
           double dispatch_seconds);

  // Makes the default, or the stored choice if there is one, the best. Fails as Time does.
  absl::Status Start();
  // Times the best one again. Gives kUnavailable if the machine stays too busy for that.
  absl::Status Time();
  // Whether `choice` took the best one's place. It loses if it was tried before,
  // does not build, is wrong, or is not clearly faster.
  bool Try(const Choice& choice);
  // Frees the device's memory until the next challenge.
  void Rest() { best_ = nullptr; }

  // What challenging with these would dispatch.
  std::vector<Dispatch> DispatchesOf(std::span<const Choice> choices) const;
  // Whether a challenge would build `choice`.
  bool IsCandidate(const Choice& choice) const;
  // The defaults of each variant that applies.
  std::vector<Choice> Openings() const;
  // The choices one step from the best one's.
  std::vector<Choice> Neighbours() const;
  // The ops that the best one's variant schedules, each in a graph of its own.
  std::vector<Graph> Parts() const;

  const Problem& problem() const { return problem_; }
  const Choice& choice() const { return choice_; }
  double seconds() const { return seconds_; }

 private:
  const Op& op() const { return trial_.graph().ops.front(); }
  bool Fits(const Choice& choice) const;
  absl::StatusOr<std::unique_ptr<Executable>> Build(const Choice& choice);
  absl::StatusOr<bool> Race(Executable& candidate);

  Trial trial_;
  const Target& target_;
  Lookup lookup_;
  double dispatch_seconds_;
  Problem problem_;
  Choice choice_;
  double seconds_ = 0;
  std::unique_ptr<Executable> best_;
  std::set<std::string> tried_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_OP_SEARCH_H_
