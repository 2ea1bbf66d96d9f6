#ifndef LITEGPU_COMMON_TUNING_TUNER_H_
#define LITEGPU_COMMON_TUNING_TUNER_H_

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "common/base/log.h"
#include "common/tuning/results.h"
#include "common/tuning/trial.h"

namespace litegpu {

struct TuningOptions {
  enum class Mode { kStored, kSearch, kOff };

  Mode mode = Mode::kStored;
  // The user's results; empty for none.
  std::filesystem::path file = {};
  // How long the search for one graph may take.
  double seconds = 60;
};

// Chooses kernels from stored results, and searches for better ones. Thread-safe.
class Tuner {
 public:
  Tuner(const Target& target, TuningOptions options, Logger logger);

  // The user's result for an op of `graph`, or else the shipped one.
  std::optional<Choice> Choose(const Op& op, const Graph& graph);
  bool searches() const { return options_.mode == TuningOptions::Mode::kSearch; }
  // Searches the graph's ops, costliest first, and stores each gain at once.
  absl::Status Search(const Graph& graph, const Builder& builder, const Precompiler& precompile,
                      const DeviceCosts& costs);
  // How many searches have run out of time, so that another would go on with them.
  int unfinished_searches() const { return unfinished_searches_; }
  // Whether one has stopped because its times were too noisy.
  bool met_busy_machine() const { return met_busy_machine_; }

 private:
  class Run;

  std::optional<Choice> Lookup(const Problem& problem);
  bool IsFinished(const Problem& problem);
  void Store(const Problem& problem, const TuningResult& result);

  const Target& target_;
  TuningOptions options_;
  Logger logger_;
  std::mutex search_mutex_;
  std::mutex mutex_;
  TuningResults results_;
  std::atomic<int> unfinished_searches_ = 0;
  std::atomic<bool> met_busy_machine_ = false;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_TUNING_TUNER_H_
