#include <memory>
#include <utility>

#include "common/builder/ops/linear.h"
#include "common/runtime/device_engine.h"
#include "delegate/backends/devices.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

TEST(Speed, LongWorkIsPlannedByWhatIsMeasured) {
  // Over twice what any device reaches in a small product with its copies.
  constexpr double kClaimedFlopsPerSecond = 2e13;
  constexpr int64_t kSide = 4096;
  absl::StatusOr<std::unique_ptr<Device>> device =
      OpenDevice(Options{.backend = Api::kOpenCl, .device = "any"});
  ASSERT_TRUE(device.ok()) << device.status();
  DeviceInfo claimed = (*device)->info();
  claimed.traits.flops_per_second = kClaimedFlopsPerSecond;
  claimed.traits.bytes_per_second = kClaimedFlopsPerSecond;
  DeviceEngine engine(*std::move(device), {.target = {claimed}, .measures_speed = true});

  GraphBuilder builder;
  builder.Output(MatrixProduct(builder.Input(DataType::kFloat32, {kSide, kSide}),
                               builder.Input(DataType::kFloat32, {kSide, kSide})));
  const absl::StatusOr<std::unique_ptr<Executable>> plan =
      engine.Compile(*std::move(builder).Finish());
  ASSERT_TRUE(plan.ok()) << plan.status();
  const PlanReport report = *(*plan)->Report({});
  double flops = 0;
  double seconds = 0;
  for (const PlanReport::Step& step : report.steps) {
    flops += step.flops;
    seconds += step.planned_seconds;
  }
  EXPECT_GT(seconds, 2 * flops / kClaimedFlopsPerSecond);
}

}  // namespace
}  // namespace litegpu
