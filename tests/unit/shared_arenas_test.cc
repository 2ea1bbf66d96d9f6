#include "common/runtime/shared_arenas.h"

#include <memory>
#include <optional>
#include <thread>

#include "common/device/planning_device.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

class Arenas : public ::testing::Test {
 protected:
  using Tenant = SharedArenas::Tenant;

  std::unique_ptr<Device> device_ = MakePlanningDevice({});
  SharedArenas arenas_{*device_};
};

TEST_F(Arenas, OneServesPlansInTurnAtTheLargestSize) {
  Tenant small(arenas_, 100);
  EXPECT_NE(small.Take()->buffer(), nullptr);
  std::optional<Tenant> large(std::in_place, arenas_, 1000);
  const std::shared_ptr<const Buffer> grown = large->Take()->buffer();
  EXPECT_EQ(small.Take()->buffer(), grown);
  EXPECT_EQ(arenas_.bytes(), 1000);
  large.reset();
  EXPECT_NE(small.Take()->buffer(), grown);
  EXPECT_EQ(arenas_.bytes(), 100);
}

TEST_F(Arenas, PlansThatMeetPartForGood) {
  Tenant first(arenas_, 100);
  Tenant second(arenas_, 100);
  const std::shared_ptr<const Buffer> common = first.Take()->buffer();
  EXPECT_EQ(second.Take()->buffer(), common);
  std::shared_ptr<const Buffer> own;
  {
    const auto running = first.Take();
    std::thread([&] { own = second.Take()->buffer(); }).join();
  }
  EXPECT_NE(own, common);
  EXPECT_EQ(second.Take()->buffer(), own);
  EXPECT_EQ(first.Take()->buffer(), common);
}

TEST_F(Arenas, AnAbandonedOneIsNeverUsedAgainAndGoesWithItsPlans) {
  {
    Tenant hung(arenas_, 100);
    auto turn = hung.Take();
    const std::shared_ptr<const Buffer> doubtful = turn->buffer();
    turn->Abandon();
    Tenant other(arenas_, 100);
    EXPECT_NE(other.Take()->buffer(), doubtful);
  }
  EXPECT_EQ(arenas_.bytes(), 0);
}

}  // namespace
}  // namespace litegpu
