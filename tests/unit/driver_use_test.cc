#include "common/base/driver_use.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "common/base/interrupt.h"

namespace litegpu {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): an exit beside other threads is what these test.

constexpr int kPassed = 42;

std::atomic<bool> call_has_ended = false;

// Starts a call that ends only when it is cancelled.
void StartEndlessCall() {
  static std::atomic<bool> started = false;
  std::thread([] {
    const ExitGuard guard;
    const std::atomic<uint32_t> requests = 0;
    const CancelScope call(requests);
    started = true;
    for (const InterruptWatch interrupt; interrupt.Check().ok();) std::this_thread::yield();
    call_has_ended = BeginDriverUse().ok();
  }).detach();
  while (!started) std::this_thread::yield();
}

// In the place of a driver's destructor.
void PassIfTheCallHasEnded() { std::_Exit(call_has_ended ? kPassed : 1); }

void PassIfOnlyThisThreadMayUseDrivers() {
  absl::Status other;
  std::thread([&] {
    const ExitGuard guard;
    other = BeginDriverUse();
  }).join();
  const ExitGuard guard;
  std::_Exit(BeginDriverUse().ok() && other.message() == "this process is exiting" ? kPassed : 1);
}

TEST(ExitDeathTest, TheMainThreadWaitsBeforeItDestroysAnything) {
  const auto run = [] {
    StartEndlessCall();
    ASSERT_EQ(std::atexit(PassIfTheCallHasEnded), 0);
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(kPassed), "");
}

TEST(ExitDeathTest, AnotherThreadWaitsBeforeItDestroysWhatIsGuarded) {
  const auto run = [] {
    ASSERT_EQ(std::atexit(PassIfTheCallHasEnded), 0);
    GuardStaticObjects();
    StartEndlessCall();
    std::thread([] { std::exit(0); }).join();
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(kPassed), "");
}

TEST(ExitDeathTest, LaterCallsOfOtherThreadsLeaveDriversAlone) {
  const auto run = [] {
    ASSERT_EQ(std::atexit(PassIfOnlyThisThreadMayUseDrivers), 0);
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(kPassed), "");
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace litegpu
