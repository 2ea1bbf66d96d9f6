// Drivers that skip a dispatch, or kill it before its last group, and report no error.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/device/profile.h"
#include "common/runtime/device_engine.h"
#include "gtest/gtest.h"
#include "tests/driver/mock_driver.h"
#include "tests/driver/small_job.h"

namespace litegpu {
namespace {

constexpr int kElements = 1 << 15;

class Marks : public ::testing::TestWithParam<Api> {
 protected:
  enum class Fault { kNone, kSkip, kKill };

  Marks() {
    // With no command buffers, each run passes through here.
    MOCK_OPENCL(mock_, clEnqueueNDRangeKernel,
                [this](auto real, auto queue, auto kernel, auto axes, auto offset,
                       const size_t* threads, const size_t* group, auto... rest) {
                  Grid groups;
                  for (int axis = 0; axis < 3; ++axis)
                    groups[axis] = static_cast<int64_t>(threads[axis] / group[axis]);
                  if (!Harm(groups)) return CL_SUCCESS;
                  std::array<size_t, 3> fewer{};
                  for (int axis = 0; axis < 3; ++axis) fewer[axis] = groups[axis] * group[axis];
                  return real(queue, kernel, axes, offset, fewer.data(), group, rest...);
                });
    // Vulkan's dispatches are recorded, so the fault is there in all runs.
    MOCK_VULKAN(mock_, vkCmdDispatch,
                [this](auto real, auto commands, uint32_t x, uint32_t y, uint32_t z) {
                  Grid groups = {x, y, z};
                  if (Harm(groups)) real(commands, groups[0], groups[1], groups[2]);
                });
  }

  // Strikes every second dispatch. Tells whether it runs at all.
  bool Harm(Grid& groups) {
    if (fault_ == Fault::kNone || ++dispatches_ % 2 != 0) return true;
    --*std::ranges::max_element(groups);
    return fault_ == Fault::kKill;
  }

  // Of two dispatches, on a device with the fewest bindings. With `slow`, both are long.
  std::unique_ptr<Executable> PlanTwoSteps(bool slow) {
    std::unique_ptr<Device> device = OpenFirst(GetParam());
    DeviceInfo info = Imitate(*FindProfile("rtx3060"), device->info());
    info.limits.bindings = Limits().bindings;
    info.features.command_buffers = false;
    if (slow) info.traits.bytes_per_second = 2e7;
    engine_ = std::make_unique<DeviceEngine>(std::move(device), DeviceEngine::Settings{{info}});
    return engine_->Build(TwoSteps(), nullptr).value();
  }

  static Graph TwoSteps() {
    GraphBuilder builder;
    builder.Output(-(-builder.Input(DataType::kFloat32, {kElements})));
    return std::move(builder).Finish().value();
  }

  static absl::Status RunOnce(Executable& plan) {
    const std::vector<float> input(kElements, 3);
    std::vector<float> output(kElements);
    const auto* in = reinterpret_cast<const std::byte*>(input.data());
    auto* out = reinterpret_cast<std::byte*>(output.data());
    RETURN_IF_ERROR(RequireDone(plan.Run({&in, 1}, {&out, 1})));
    return output == input ? absl::OkStatus() : absl::DataLossError("a silent wrong result");
  }

  MockDriver mock_;
  Fault fault_ = Fault::kNone;
  int dispatches_ = 0;
  std::unique_ptr<DeviceEngine> engine_;
};

TEST_P(Marks, AFirstRunNoticesAnyDispatch) {
  for (const Fault fault : {Fault::kNone, Fault::kSkip, Fault::kKill}) {
    fault_ = fault;
    const absl::Status status = RunOnce(*PlanTwoSteps(/*slow=*/false));
    EXPECT_EQ(status.message(), fault == Fault::kNone ? "" : "the driver skipped dispatch 2 of 2");
    EXPECT_EQ(HasCause(status, Cause::kProgramRefused), fault != Fault::kNone);
  }
}

TEST_P(Marks, ASkippedProgramIsNotUsedAgain) {
  fault_ = Fault::kSkip;
  ASSERT_FALSE(RunOnce(*PlanTwoSteps(/*slow=*/false)).ok());
  EXPECT_TRUE(HasCause(engine_->Build(TwoSteps(), nullptr).status(), Cause::kProgramRefused));
}

TEST_P(Marks, LaterRunsNoticeOnlyLongDispatches) {
  for (const bool slow : {true, false}) {
    // Vulkan records the commands of later runs first.
    fault_ = GetParam() == Api::kVulkan ? Fault::kKill : Fault::kNone;
    MOCK_VULKAN(mock_, vkEndCommandBuffer, [this](auto real, auto commands) {
      fault_ = Fault::kNone;
      return real(commands);
    });
    const std::unique_ptr<Executable> plan = PlanTwoSteps(slow);
    ASSERT_TRUE(RunOnce(*plan).ok());
    fault_ = Fault::kKill;
    const absl::Status status = RunOnce(*plan);
    EXPECT_EQ(HasCause(status, Cause::kDeviceFailed), slow) << status;
  }
}

INSTANTIATE_TEST_SUITE_P(, Marks, ::testing::Values(Api::kVulkan, Api::kOpenCl),
                         [](const auto& test) { return std::string(Name(test.param)); });

}  // namespace
}  // namespace litegpu
