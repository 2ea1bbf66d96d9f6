// The conformance program's own parts.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/kernels/catalog.h"
#include "conformance/catalog.h"
#include "conformance/corners.h"
#include "conformance/random_graph.h"
#include "conformance/selection.h"
#include "conformance/supervisor.h"
#include "conformance/tolerance.h"
#include "delegate/ops/table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace litegpu::conformance {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;
using ::testing::Pair;

TEST(Catalog, CoversEveryOpAndVariantInTheQuickSet) {
  const std::vector<Entry> entries = Catalog(0);
  EXPECT_GE(entries.size(), 3000);
  const auto covered = [&](const std::string& words) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      // Most Select TF ops share a builtin's lowering, so the full set is enough for them.
      return (entry.quick || words.starts_with(" Flex")) &&
             absl::StrContains(" " + entry.text, words) &&
             !absl::StrContains(entry.text, "@invalid");
    });
  };
  for (const OpSpec& op : Ops())
    EXPECT_TRUE(covered(absl::StrCat(" ", op.op.name, " "))) << op.op.name;
  for (const Variant& variant : Variants())
    EXPECT_TRUE(covered(absl::StrCat("@variant=", variant.name, " "))) << variant.name;
}

TEST(Catalog, RowsAreProducts) {
  EXPECT_THAT(ExpandRow(R"(A=1|2! B\C=x\y|z\ : $A$B$C)"),
              ElementsAre("1xy", "1z", "2xy @invalid", "2z @invalid"));
}

TEST(Corners, CoverEveryPairOfExtremes) {
  for (const Variant& variant : Variants()) {
    for (size_t a = 0; a < variant.space.size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        std::set<std::pair<bool, bool>> seen;
        for (int corner = 0; corner < kCorners; ++corner)
          seen.emplace(IsHigh(corner, a), IsHigh(corner, b));
        EXPECT_EQ(seen.size(), 4);
      }
    }
  }
}

TEST(Tolerance, IsExactWithoutArithmetic) {
  const std::array want = {1.0F, std::numeric_limits<float>::quiet_NaN()};
  const std::array near = {1.0000001F, want[1]};
  const auto compare = [&](const Tolerance& tolerance, const std::array<float, 2>& got) {
    return tolerance.Compare(DataType::kFloat32, std::as_bytes(std::span(got)),
                             std::as_bytes(std::span(want)));
  };
  EXPECT_FALSE(compare({}, want));
  EXPECT_TRUE(compare({}, near));
  EXPECT_FALSE(compare({.roundings = 1}, near));
  EXPECT_TRUE(compare({.roundings = 1000}, {1, 1}));
}

TEST(Tolerance, TellsTruncationFromRounding) {
  std::vector<float> exact;
  std::vector<float> rounded;
  std::vector<float> truncated;
  for (int i = 0; i < 1000; ++i) {
    exact.push_back(static_cast<float>(1.5 + std::sin(i) / 2));
    rounded.push_back(std::round(exact.back() * 1024) / 1024);
    truncated.push_back(std::trunc(exact.back() * 1024) / 1024);
  }
  const auto compare = [&](const std::vector<float>& got, bool unbiased) {
    return Tolerance{.roundings = 1 << 14, .unbiased = unbiased}.Compare(
        DataType::kFloat32, std::as_bytes(std::span(got)), std::as_bytes(std::span(exact)));
  };
  EXPECT_FALSE(compare(rounded, true));
  EXPECT_FALSE(compare(truncated, false));
  EXPECT_THAT(compare(truncated, true).value_or(""), HasSubstr("bias"));
}

TEST(RandomGraphs, ShrinkToTheFaultyNode) {
  const std::string text = "NEG f32[2] -> f32[2] ; TANH %0 -> f32[2] ; ABS %1 -> f32[2]";
  EXPECT_EQ(Shrink(text, [](const std::string& one) { return absl::StrContains(one, "TANH"); }),
            "RESHAPE f32[2] i32{2} -> f32[2] ; TANH %0 -> f32[2]");
}

TEST(RunOrder, StartsWithTheQuickSetAndFavoursNoPartOfIt) {
  std::vector<Entry> entries(4000);
  for (size_t i = 0; i < entries.size(); i += 2) entries[i].quick = true;
  const std::vector<size_t> order = RunOrder(entries, 0);
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), entries.size());
  EXPECT_TRUE(std::ranges::is_partitioned(order, [&](size_t i) { return entries[i].quick; }));
  for (const size_t start : {0, 2000}) {
    std::array<int, 4> quarters = {};
    for (const size_t position : std::span(order).subspan(start, 400)) ++quarters[position / 1000];
    EXPECT_THAT(quarters, Each(AllOf(Gt(70), Lt(130))));
  }
}

struct Supervised {
  Ending ending;
  std::map<size_t, std::string> messages;
};

// `open` and `run` are called in the workers.
Supervised Supervise(
    Supervisor::Job job, const CaseRunner& run, int timeout = 600,
    const std::function<bool()>& open = [] { return true; }) {
  Supervised result;
  job.setup = [&](OpenedDevice& device) -> absl::StatusOr<CaseRunner> {
    device = {"a device", std::chrono::seconds(timeout)};
    if (!open()) return absl::NotFoundError("it is busy");
    return run;
  };
  job.report = [&](size_t index, const Outcome& outcome, double) {
    EXPECT_TRUE(result.messages.emplace(index, outcome.message).second);
  };
  result.ending = Supervisor(job).Run().value();
  return result;
}

void Hang() { std::this_thread::sleep_for(std::chrono::hours(1)); }

// One that the workers share.
std::atomic<int>& SharedCounter() {
  return *new (mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
                    0)) std::atomic<int>(0);
}

TEST(Supervisor, ReportsCrashesHangsAndComplaintsAndGoesOn) {
  const auto run = [](size_t index) {
    if (index == 0) std::abort();
    if (index == 1) Hang();
    if (index == 2) std::puts("Validation Error: a hazard");
    return Outcome();
  };
  for (const size_t workers : {1, 3}) {
    const auto [ending, messages] = Supervise({.cases = 4, .workers = workers}, run, 2);
    EXPECT_THAT(messages, ElementsAre(Pair(0, HasSubstr("crashed")), Pair(1, HasSubstr("hung")),
                                      Pair(2, HasSubstr("a hazard")), Pair(3, "")));
    EXPECT_EQ(ending.cut_short, "");
  }
}

TEST(Supervisor, RunsCasesAtOnce) {
  std::atomic<int>& started = SharedCounter();
  const auto [ending, messages] = Supervise({.cases = 50, .workers = 3}, [&](size_t index) {
    for (++started; started < 3;) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return Outcome{.message = absl::StrCat(index)};
  });
  EXPECT_EQ(ending.workers, 3);
  EXPECT_EQ(messages.size(), 50);
  for (const auto& [index, message] : messages) EXPECT_EQ(message, absl::StrCat(index));
}

TEST(Supervisor, GoesOnWithTheWorkersThatOpenTheDevice) {
  std::atomic<int>& opened = SharedCounter();
  const auto run = [&](size_t index) {
    while (opened < 4) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (index == 7) std::abort();
    return Outcome();
  };
  const auto [ending, messages] =
      Supervise({.cases = 10, .workers = 4}, run, 600, [&] { return opened++ == 0; });
  EXPECT_EQ(messages.size(), 8);
  EXPECT_TRUE(ending.device_lost);
  EXPECT_THAT(ending.cut_short, HasSubstr("it is busy"));
}

TEST(Supervisor, StopsAtTheDeadlineAndFailsNoCaseForIt) {
  const auto [ending, messages] =
      Supervise({.cases = 9, .deadline = Clock::now() + std::chrono::seconds(2)}, [](size_t index) {
        if (index == 2) Hang();
        return Outcome();
      });
  EXPECT_THAT(messages, ElementsAre(Pair(0, ""), Pair(1, "")));
  EXPECT_THAT(ending.unfinished, ElementsAre(2));
  EXPECT_THAT(ending.cut_short, HasSubstr("deadline"));
}

}  // namespace

}  // namespace litegpu::conformance
