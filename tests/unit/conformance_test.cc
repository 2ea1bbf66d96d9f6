// The conformance program's own parts.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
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
#include "conformance/supervisor.h"
#include "conformance/tolerance.h"
#include "delegate/ops/table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace litegpu::conformance {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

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

TEST(Supervisor, ReportsCrashesHangsAndComplaintsAndGoesOn) {
  const conformance::Setup setup = [](std::string&) {
    return CaseRunner([](size_t index) {
      if (index == 0) std::abort();
      if (index == 1) std::this_thread::sleep_for(std::chrono::hours(1));
      if (index == 2) std::puts("Validation Error: a hazard");
      return Outcome();
    });
  };
  std::vector<std::string> messages;
  ASSERT_TRUE(Supervise(4, setup, std::chrono::seconds(2), [&](size_t, const Outcome& outcome) {
                messages.push_back(outcome.message);
              }).ok());
  EXPECT_THAT(messages,
              ElementsAre(HasSubstr("crashed"), HasSubstr("hung"), HasSubstr("a hazard"), ""));
}

}  // namespace

}  // namespace litegpu::conformance
