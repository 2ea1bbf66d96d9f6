#include <atomic>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/interrupt.h"
#include "common/base/parallel.h"
#include "common/builder/ops/linear.h"
#include "common/runtime/watchdog.h"
#include "delegate/host/kernel_calls.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

Graph CubeProduct(int64_t side) {
  GraphBuilder builder;
  builder.Output(MatrixProduct(builder.Input(DataType::kFloat32, {side, side}),
                               builder.Input(DataType::kFloat32, {side, side})));
  return *std::move(builder).Finish();
}

TEST(Speedometer, MeasuresOnceAndOnlyForLongWork) {
  int measurements = 0;
  Speedometer speedometer({1e11, 1e10}, [&](const Speed& prior) {
    ++measurements;
    return prior.flops_per_second / 6;
  });
  EXPECT_EQ(speedometer.For(CubeProduct(64))->flops_per_second, 1e11);
  EXPECT_EQ(measurements, 0);
  EXPECT_EQ(speedometer.For(CubeProduct(2048))->flops_per_second, 1e11 / 8);
  EXPECT_EQ(speedometer.For(CubeProduct(4096))->bytes_per_second, 1e10 / 8);
  EXPECT_EQ(measurements, 1);
}

TEST(ParallelFor, RunsEachTaskOnceAndReportsWhatOneThrows) {
  std::vector<std::atomic<int>> runs(100);
  EXPECT_TRUE(ParallelFor(runs.size(), [&](size_t index) {
                ++runs[index];
                return absl::OkStatus();
              }).ok());
  for (const std::atomic<int>& count : runs) EXPECT_EQ(count, 1);
  EXPECT_EQ(
      ParallelFor(9, [](size_t) -> absl::Status { throw std::runtime_error("lost"); }).message(),
      "lost");
}

TEST(CancelScope, ARequestEndsOnlyTheCallsInFlight) {
  std::atomic<uint32_t> requests = 0;
  {
    const CancelScope call(requests);
    EXPECT_TRUE(InterruptWatch().Check().ok());
    ++requests;
    EXPECT_TRUE(HasCause(InterruptWatch().Check(), Cause::kInterrupted));
  }
  const CancelScope later(requests);
  EXPECT_TRUE(InterruptWatch().Check().ok());
}

TEST(CancelScope, TheCheckIsAskedOnItsOwnThreadAndUnderNoLock) {
  const std::atomic<uint32_t> requests = 0;
  std::thread::id asked_on;
  SetCancelCheck({[](void* id) {
                    *static_cast<std::thread::id*>(id) = std::this_thread::get_id();
                    return 1;
                  },
                  &asked_on});
  const CancelScope call(requests);
  EXPECT_TRUE(InterruptWatch().Check().ok());
  const absl::Status ended = CancelScope::RunBeside([]() -> absl::Status {
    for (const InterruptWatch interrupt;;) RETURN_IF_ERROR(interrupt.Check());
  });
  EXPECT_TRUE(HasCause(ended, Cause::kInterrupted));
  EXPECT_EQ(asked_on, std::this_thread::get_id());
  SetCancelCheck({});
}

// Each function adds a digit to the number that `state` points at.
host::Status AddDigit(void* state, int digit) {
  int& number = *static_cast<int*>(state);
  number = number * 10 + digit;
  return host::kOk;
}

void CallInOrder(host::Operator registered, int& number) {
  const host::KernelCalls calls({.builtin_code = 32, .external_registration = &registered});
  ASSERT_TRUE(calls.exist());
  host::Context context{.subgraph = &number};
  host::Node node{};
  node.user_data = calls.Init(context, node);
  EXPECT_EQ(calls.Prepare(context, node), host::kOk);
  EXPECT_EQ(calls.Invoke(context, node), host::kOk);
  calls.Free(context, node);
}

TEST(KernelCalls, ReachKernelsThatWereRegisteredAsOperators) {
  using host::Context;
  using host::Node;
  int number = 0;
  CallInOrder({.plain = {[](Context* context, const char*, size_t) { return context->subgraph; },
                         [](Context*, void* state) { AddDigit(state, 3); },
                         [](Context*, Node* node) { return AddDigit(node->user_data, 1); },
                         [](Context*, Node* node) { return AddDigit(node->user_data, 2); }}},
              number);
  CallInOrder(
      {.with_data = {&number, [](void* data, Context*, const char*, size_t) { return data; },
                     [](void* data, Context*, void*) { AddDigit(data, 6); },
                     [](void* data, Context*, Node*) { return AddDigit(data, 4); },
                     [](void* data, Context*, Node*) { return AddDigit(data, 5); }}},
      number);
  EXPECT_EQ(number, 123456);
}

}  // namespace
}  // namespace litegpu
