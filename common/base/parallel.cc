#include "common/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "common/base/catching.h"

namespace litegpu {

size_t ParallelThreads() {
  // A compiler takes tens of megabytes on each.
  constexpr size_t kMostThreads = 16;
  return std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMostThreads);
}

absl::Status ParallelFor(size_t count, absl::FunctionRef<absl::Status(size_t index)> task) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  absl::Status first_failure;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      const absl::Status status = Catching([&] { return task(index); });
      if (status.ok()) continue;
      next = count;
      const std::lock_guard lock(mutex);
      first_failure.Update(status);
    }
  };

  const size_t threads = std::min(count, ParallelThreads());
  std::vector<std::thread> helpers;
  // This thread works too, so one that cannot start costs only time.
  Catching([&] {
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
    return absl::OkStatus();
  }).IgnoreError();
  work();
  for (std::thread& helper : helpers) helper.join();
  return first_failure;
}

}  // namespace litegpu
