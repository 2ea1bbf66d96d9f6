#include "common/runtime/concurrency.h"

#include <algorithm>
#include <random>
#include <vector>

#include "common/runtime/arena.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

using testing::ElementsAre;

// Its origin tells it apart.
Dispatch Step(int number, ValueId read, ValueId written) {
  return {.bindings = {{read, false}, {written, true}}, .origins = {number}};
}

Graph OfValues(int count, int64_t floats) {
  return {.values = std::vector<Value>(count, {DataType::kFloat32, floats})};
}

// The dispatches between barriers, by their numbers.
std::vector<std::vector<int>> Grouped(const Graph& graph, std::vector<Dispatch> dispatches) {
  GroupIndependentDispatches(graph, dispatches);
  std::vector<std::vector<int>> groups;
  for (const Dispatch& dispatch : dispatches) {
    if (!dispatch.concurrent) groups.emplace_back();
    groups.back().push_back(dispatch.origins.front());
  }
  return groups;
}

const std::vector<Dispatch> kTwoBranches = {Step(0, 0, 1), Step(1, 1, 2), Step(2, 0, 3),
                                            Step(3, 3, 4)};

TEST(Concurrency, SmallBranchesGoInStep) {
  EXPECT_THAT(Grouped(OfValues(5, 1024), kTwoBranches),
              ElementsAre(ElementsAre(0, 2), ElementsAre(1, 3)));
}

TEST(Concurrency, LargeResultsAreNotMadeEarly) {
  EXPECT_THAT(Grouped(OfValues(5, 1 << 22), kTwoBranches),
              ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(2), ElementsAre(3)));
}

TEST(Concurrency, AnUpdateInPlaceWaitsForThoseThatReadTheOldValue) {
  Graph graph = OfValues(5, 1024);
  graph.values[1].resident = graph.values[4].resident = 0;
  EXPECT_THAT(Grouped(graph, {Step(0, 1, 2), Step(1, 0, 4)}),
              ElementsAre(ElementsAre(0), ElementsAre(1)));
}

TEST(Concurrency, DispatchesThatRunTogetherShareNoMemory) {
  const Graph graph = OfValues(5, 1024);
  std::vector<Dispatch> dispatches = kTwoBranches;
  GroupIndependentDispatches(graph, dispatches);
  // Without that care, the last result would take the place of one that is still being read.
  EXPECT_EQ(PlanArena::LayOut(graph, dispatches, {}, DeviceInfo())->peak_live_bytes(),
            4 * DeviceInfo().BoundBytes(4096));
}

TEST(Concurrency, EveryConflictKeepsItsOrder) {
  constexpr int kValues = 12;
  constexpr int kSteps = 40;
  std::minstd_rand random(1);  // NOLINT(cert-msc*): the test is seeded.
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Dispatch> steps;
    steps.reserve(kSteps);
    for (int i = 0; i < kSteps; ++i) {
      steps.push_back(
          Step(i, static_cast<int>(random() % kValues), static_cast<int>(random() % kValues)));
    }
    std::vector<int> group_of(kSteps, -1);
    int group = 0;
    for (const std::vector<int>& numbers : Grouped(OfValues(kValues, 16), steps)) {
      for (const int number : numbers) group_of[number] = group;
      ++group;
    }
    for (int a = 0; a < kSteps; ++a) {
      for (int b = a + 1; b < kSteps; ++b) {
        const auto touches = [&](int step, int writer) {
          return std::ranges::count(steps[step].bindings, steps[writer].bindings[1].value,
                                    &Dispatch::Binding::value) > 0;
        };
        ASSERT_TRUE(!(touches(a, b) || touches(b, a)) || group_of[a] < group_of[b]);
      }
    }
  }
}

}  // namespace
}  // namespace litegpu
