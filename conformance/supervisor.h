#ifndef LITEGPU_CONFORMANCE_SUPERVISOR_H_
#define LITEGPU_CONFORMANCE_SUPERVISOR_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/worker.h"

namespace litegpu::conformance {

using Clock = std::chrono::steady_clock;

struct Ending {
  // As the first worker described it.
  std::string device;
  // The most workers that had the device open at once.
  int workers = 0;
  // Why some cases did not run; empty if all did.
  std::string cut_short;
  int signal = 0;
  bool device_lost = false;
  // The cases that were running at the end.
  std::vector<size_t> unfinished;
};

// Hands cases, in order, to worker processes, and replaces a worker that crashes or hangs.
// While it lives, SIGTERM and its kin end the run and not the process, so write the results
// before it is destroyed.
class Supervisor {
 public:
  struct Job {
    size_t cases = 0;
    Setup setup;
    std::function<void(size_t index, const Outcome&, double seconds)> report;
    size_t workers = 1;
    Clock::time_point deadline = Clock::time_point::max();
  };

  explicit Supervisor(Job job) : job_(std::move(job)) {}

  // Fails only if the device never opened.
  absl::StatusOr<Ending> Run();

 private:
  struct Slot {
    explicit Slot(const Setup& setup) : worker(setup) {}

    Worker worker;
    // None while the worker opens the device.
    std::optional<size_t> index;
    Clock::time_point since = Clock::now();
  };
  using Slots = std::list<Slot>;

  void StartWorkers();
  void Wait();
  Clock::time_point HungAt(const Slot& slot) const;
  void Handle(Slots::iterator slot, const Worker::Message& message);
  void SendNext(Slots::iterator slot);
  void Retire(Slots::iterator slot);

  Job job_;
  os::HeldSignals signals_;
  Slots active_;
  // Killed, and waited for only at the end.
  Slots retired_;
  size_t next_ = 0;
  // Known once the device has opened.
  std::optional<std::chrono::seconds> timeout_;
  absl::Status open_failure_;
  Ending ending_;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_SUPERVISOR_H_
