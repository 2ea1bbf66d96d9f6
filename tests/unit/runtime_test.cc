#include <atomic>
#include <csignal>
#include <stdexcept>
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

volatile std::sig_atomic_t signals_handled = 0;
void HandleSignal(int) { signals_handled = signals_handled + 1; }

TEST(InterruptWatch, SeesTheSignalAndLeavesItToTheProcess) {
  signals_handled = 0;
  const auto original = std::signal(SIGINT, HandleSignal);
  {
    const InterruptWatch outer;
    EXPECT_TRUE(outer.Check().ok());
    std::raise(SIGINT);
    EXPECT_TRUE(HasCause(InterruptWatch().Check(), Cause::kInterrupted));
  }
  EXPECT_EQ(signals_handled, 1);
  EXPECT_TRUE(InterruptWatch().Check().ok());
  EXPECT_EQ(std::signal(SIGINT, original), &HandleSignal);
}

TEST(InterruptWatch, WatchesAgainOnceADriversHandlerHasBeenReplaced) {
  const auto original = std::signal(SIGINT, HandleSignal);
  {
    const InterruptWatch compiling;
    std::signal(SIGINT, [](int /*signal*/) {});
  }
  std::signal(SIGINT, HandleSignal);
  {
    const InterruptWatch running;
    std::raise(SIGINT);
    EXPECT_TRUE(HasCause(running.Check(), Cause::kInterrupted));
  }
  std::signal(SIGINT, original);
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
