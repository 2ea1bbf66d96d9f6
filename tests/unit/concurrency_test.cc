#include "common/runtime/concurrency.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "common/runtime/arena.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

using testing::ElementsAre;

Graph OfValues(int count, int64_t floats) {
  return {.values = std::vector<Value>(count, {DataType::kFloat32, floats})};
}

void AddCopy(Graph& graph, const Operand& from, const Operand& to) {
  graph.ops.push_back({.primitive = Map{}, .epilogue = Expression::Load(from), .destination = to});
}

// Each op has one dispatch, whose origin is its number.
std::vector<std::vector<Dispatch>> LevelsOf(const Graph& graph) {
  std::vector<Dispatch> dispatches;
  dispatches.reserve(graph.ops.size());
  for (const Op& op : graph.ops) {
    dispatches.push_back(
        {.bindings = {{op.epilogue.operands().front().value, false}, {op.destination.value, true}},
         .origins = {static_cast<int>(dispatches.size())}});
  }
  std::vector<size_t> positions(dispatches.size() + 1);
  std::iota(positions.begin(), positions.end(), 0);
  return IndependentLevels(graph, positions, dispatches);
}

std::vector<std::vector<int>> Numbers(const Graph& graph) {
  std::vector<std::vector<int>> numbers;
  for (const std::vector<Dispatch>& level : LevelsOf(graph)) {
    numbers.emplace_back();
    for (const Dispatch& dispatch : level) numbers.back().push_back(dispatch.origins.front());
  }
  return numbers;
}

Graph TwoBranches(int64_t floats) {
  Graph graph = OfValues(5, floats);
  for (const auto& [from, to] : {std::pair(0, 1), {1, 2}, {0, 3}, {3, 4}})
    AddCopy(graph, graph.Whole(from), graph.Whole(to));
  return graph;
}

TEST(Concurrency, SmallBranchesGoInStep) {
  EXPECT_THAT(Numbers(TwoBranches(1024)), ElementsAre(ElementsAre(0, 2), ElementsAre(1, 3)));
}

TEST(Concurrency, LargeResultsAreNotMadeEarly) {
  EXPECT_THAT(Numbers(TwoBranches(1 << 22)),
              ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(2), ElementsAre(3)));
}

TEST(Concurrency, AnUpdateInPlaceWaitsForThoseThatReadTheOldValue) {
  Graph graph = OfValues(5, 1024);
  graph.values[1].resident = graph.values[4].resident = 0;
  AddCopy(graph, graph.Whole(1), graph.Whole(2));
  AddCopy(graph, graph.Whole(0), graph.Whole(4));
  EXPECT_THAT(Numbers(graph), ElementsAre(ElementsAre(0), ElementsAre(1)));
}

TEST(Concurrency, APartOfAConcatenationWaitsOnlyForWhatItReads) {
  Graph graph = OfValues(3, 96);
  const auto columns = [](ValueId value, int64_t first) {
    return Operand{value, DataType::kFloat32, View(first, {{8, 12}, {4, 1}})};
  };
  AddCopy(graph, columns(0, 0), columns(1, 0));
  AddCopy(graph, columns(1, 0), columns(1, 4));
  AddCopy(graph, columns(1, 0), columns(1, 8));
  AddCopy(graph, columns(1, 6), columns(2, 0));
  EXPECT_THAT(Numbers(graph), ElementsAre(ElementsAre(0), ElementsAre(1, 2), ElementsAre(3)));
}

TEST(Concurrency, AnOpWaitsForTheScratchThatItSharesWithAnother) {
  Graph graph = OfValues(4, 16);
  AddCopy(graph, graph.Whole(0), graph.Whole(1));
  AddCopy(graph, graph.Whole(0), graph.Whole(2));
  constexpr ValueId kScratch = 3;
  const std::vector<size_t> positions = {0, 2, 3};
  const auto levels = IndependentLevels(graph, positions,
                                        {{.bindings = {{0, false}, {kScratch, true}}},
                                         {.bindings = {{kScratch, false}, {1, true}}},
                                         {.bindings = {{kScratch, false}, {2, true}}}});
  EXPECT_THAT(levels, ElementsAre(testing::SizeIs(1), testing::SizeIs(2)));
}

TEST(Concurrency, DispatchesThatRunTogetherShareNoMemory) {
  const Graph graph = TwoBranches(1024);
  std::vector<Dispatch> dispatches;
  for (std::vector<Dispatch>& level : LevelsOf(graph)) {
    level.back().concurrent = true;
    dispatches.insert(dispatches.end(), level.begin(), level.end());
  }
  // Without that care, the last result would take the place of one that is still being read.
  EXPECT_EQ(PlanArena::LayOut(graph, dispatches, {}, DeviceInfo())->peak_live_bytes(),
            4 * DeviceInfo().BoundBytes(4096));
}

TEST(Concurrency, EveryReadComesAfterItsWrite) {
  constexpr int kSteps = 40;
  std::minstd_rand random(1);  // NOLINT(cert-msc*): the test is seeded.
  for (int trial = 0; trial < 100; ++trial) {
    Graph graph = OfValues(kSteps + 1, 16);
    for (int i = 1; i <= kSteps; ++i)
      AddCopy(graph, graph.Whole(static_cast<int>(random() % i)), graph.Whole(i));
    std::set<ValueId> written = {0};
    for (const std::vector<Dispatch>& level : LevelsOf(graph)) {
      for (const Dispatch& one : level) ASSERT_TRUE(written.contains(one.bindings[0].value));
      for (const Dispatch& one : level) written.insert(one.bindings[1].value);
    }
    EXPECT_EQ(written.size(), kSteps + 1);
  }
}

TEST(Concurrency, ViewsThatAreSaidToBeApartAre) {
  std::minstd_rand random(2);  // NOLINT(cert-msc*): the test is seeded.
  const auto draw = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low));
  };
  const auto any_view = [&] {
    return View(draw(-6, 40), {{draw(1, 5), int64_t{6} * draw(-1, 4)}, {draw(1, 4), draw(-2, 4)}});
  };
  int apart = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const View a = any_view();
    const View b = any_view();
    if (a.MayOverlap(b)) continue;
    ++apart;
    for (int64_t i = 0; i < a.count() * b.count(); ++i)
      ASSERT_NE(a.Address(i / b.count()), b.Address(i % b.count()));
  }
  EXPECT_GT(apart, 1000);
}

}  // namespace
}  // namespace litegpu
