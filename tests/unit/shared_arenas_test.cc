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
  using Client = SharedArenas::Client;

  std::unique_ptr<Device> device_ = MakePlanningDevice({});
  SharedArenas arenas_{*device_};
};

TEST_F(Arenas, OneServesPlansInTurnAtTheLargestSize) {
  Client small(arenas_, 100);
  EXPECT_NE(small.Acquire()->buffer(), nullptr);
  std::optional<Client> large(std::in_place, arenas_, 1000);
  const std::shared_ptr<const Buffer> grown = large->Acquire()->buffer();
  EXPECT_EQ(small.Acquire()->buffer(), grown);
  EXPECT_EQ(arenas_.bytes(), 1000);
  large.reset();
  EXPECT_NE(small.Acquire()->buffer(), grown);
  EXPECT_EQ(arenas_.bytes(), 100);
}

TEST_F(Arenas, PlansThatMeetPartForGood) {
  Client first(arenas_, 100);
  Client second(arenas_, 100);
  const std::shared_ptr<const Buffer> common = first.Acquire()->buffer();
  EXPECT_EQ(second.Acquire()->buffer(), common);
  std::shared_ptr<const Buffer> own;
  {
    const auto running = first.Acquire();
    std::thread([&] { own = second.Acquire()->buffer(); }).join();
  }
  EXPECT_NE(own, common);
  EXPECT_EQ(second.Acquire()->buffer(), own);
  EXPECT_EQ(first.Acquire()->buffer(), common);
}

TEST_F(Arenas, AnAbandonedOneIsNeverUsedAgainAndGoesWithItsPlans) {
  {
    Client hung(arenas_, 100);
    auto lease = hung.Acquire();
    const std::shared_ptr<const Buffer> doubtful = lease->buffer();
    lease->Abandon();
    Client other(arenas_, 100);
    EXPECT_NE(other.Acquire()->buffer(), doubtful);
  }
  EXPECT_EQ(arenas_.bytes(), 0);
}

}  // namespace
}  // namespace litegpu
