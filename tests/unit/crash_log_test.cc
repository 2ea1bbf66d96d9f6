#include "common/runtime/crash_log.h"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <future>

#include "gtest/gtest.h"

namespace litegpu {
namespace {

class CrashLogs : public ::testing::Test {
 protected:
  ~CrashLogs() override { std::filesystem::remove_all(folder_); }

  absl::Status Survive(const Digest& key = {}) const {
    return log_.Attempt(key, [] { return absl::OkStatus(); });
  }

  // In a child process, which leaves the same trace as one that crashes.
  void Die() const {
    const auto die = [] { return std::raise(SIGKILL) == 0 ? absl::OkStatus() : Invalid(""); };
    EXPECT_EXIT(log_.Attempt({}, die).IgnoreError(), ::testing::KilledBySignal(SIGKILL), "");
  }

  std::filesystem::path folder_ =
      std::filesystem::path(::testing::TempDir()) / absl::StrCat("crash-log-", getpid());
  CrashLog log_{folder_};
};

TEST_F(CrashLogs, WorkThatEndedTwoProcessesInARowIsRefused) {
  Die();
  Die();
  EXPECT_TRUE(HasCause(Survive(), Cause::kProgramRefused));
  EXPECT_TRUE(HasCause(Survive(), Cause::kProgramRefused));
  EXPECT_TRUE(Survive(DigestOf("other work")).ok());
}

TEST_F(CrashLogs, AProcessThatWasKilledIsForgotten) {
  for (int i = 0; i < 3; ++i) {
    Die();
    EXPECT_TRUE(Survive().ok());
    EXPECT_TRUE(std::filesystem::is_empty(folder_));
  }
}

// A file's lock is the same between threads as between processes.
TEST_F(CrashLogs, WorkInProgressIsNoDeath) {
  const auto beside = [&](const auto& other) {
    return log_.Attempt({}, [&] { return std::async(std::launch::async, other).get(); });
  };
  EXPECT_TRUE(beside([&] { return beside([&] { return Survive(); }); }).ok());
}

TEST_F(CrashLogs, ASecondAttemptRunsAlone) {
  Die();
  std::future<absl::Status> other;
  const auto work = [&] {
    other = std::async(std::launch::async, [&] { return Survive(DigestOf("other work")); });
    EXPECT_EQ(other.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
    return absl::OkStatus();
  };
  EXPECT_TRUE(log_.Attempt({}, work).ok() && other.get().ok());
}

}  // namespace
}  // namespace litegpu
