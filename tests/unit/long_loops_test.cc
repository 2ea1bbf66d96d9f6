// Long axes are cut so that no thread loops for long. Planning alone shows it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/indexing.h"
#include "common/builder/ops/pooling.h"
#include "common/builder/ops/reduction.h"
#include "common/device/classify.h"
#include "common/device/profile.h"
#include "common/kernels/catalog.h"
#include "common/kernels/scheduler.h"
#include "gtest/gtest.h"

namespace litegpu {
namespace {

// An op along axis 1 of [outer, length, inner], or along the last axis.
using AxisOp = std::function<Tensor(const Tensor&)>;

Tensor IndicesFor(const Tensor& x) { return x.builder->Input(DataType::kInt32, {x.shape[0]}); }

std::vector<std::pair<std::string, AxisOp>> AxisOps() {
  const auto pool = [](Combine combine) {
    return [combine](const Tensor& x) {
      return PoolWindows(x, combine, {.filter = {1, 1, x.shape[1] - 1}});
    };
  };
  const auto rows = [](const Tensor& x) {
    return x.builder->Input(x.type, {x.shape[0] * x.shape[2], x.shape[1]});
  };
  const auto powers = [](const Tensor& x) {
    const Tensor whole = Cast(x, DataType::kInt32);
    return Apply(Opcode::kPow, whole, whole);
  };
  return {
      {"sum", [](const Tensor& x) { return ReduceAxes(x, Combine::kSum, {1}); }},
      {"arg-max", [](const Tensor& x) { return ReduceAxes(x, Combine::kArgMax, {1}); }},
      {"pool", pool(Combine::kMax)},
      {"scan", [](const Tensor& x) { return RunningSum(x, 1, /*exclusive=*/false); }},
      {"softmax", [=](const Tensor& x) { return NormalizeRows(rows(x), Norm::kSoftmax, 1); }},
      {"top-k", [=](const Tensor& x) { return TopPositions(rows(x), 100); }},
      {"layer norm",
       [=](const Tensor& x) {
         const Tensor input = rows(x);
         const Tensor centred = input - Mean(input, {1});
         return centred * Apply(Opcode::kRsqrt, Mean(centred * centred, {1}));
       }},
      {"scatter",
       [](const Tensor& x) {
         const Tensor updates = x.builder->Input(x.type, {x.shape[1], x.shape[2]});
         return ScatterRows(updates, IndicesFor(updates), updates, Combine::kSum);
       }},
      {"sum of powers", [=](const Tensor& x) { return ReduceAxes(powers(x), Combine::kSum, {1}); }},
      {"powers of a scan",
       [=](const Tensor& x) { return powers(RunningSum(x, 1, /*exclusive=*/false)); }}};
}

std::vector<Dispatch> Planned(const AxisOp& op, const Shape& shape, const DeviceInfo& device) {
  GraphBuilder builder;
  builder.Output(op(builder.Input(DataType::kFloat32, shape)));
  Graph graph = *std::move(builder).Finish();
  const Target target = {.device = device};
  Optimize(graph, PassOptionsFor(target));
  Scheduler scheduler(graph, target);
  for (const Op& step : graph.ops) EXPECT_EQ(scheduler.Schedule(step), absl::OkStatus());
  return std::move(scheduler.dispatches());
}

int64_t GroupsOf(const Dispatch& dispatch) {
  return dispatch.groups[0] * dispatch.groups[1] * dispatch.groups[2];
}

DeviceInfo Lavapipe() {
  DeviceInfo device;
  device.name = "llvmpipe";
  device.kind = DeviceInfo::Kind::kSoftware;
  device.limits.group_size = 1024;
  device.features.subgroup_size = 8;
  Classify(2, device);
  return device;
}

TEST(LongLoops, StayWithinWhatEachDeviceAllows) {
  const std::vector<Shape> shapes = {{1, 250, 1},     {1, 255, 35},    {3, 8191, 1},
                                     {9, 16383, 1},   {1, 50257, 1},   {2, 70001, 35},
                                     {1, 1 << 20, 4}, {1, 50000001, 1}};
  for (const DeviceInfo& device : {Lavapipe(), FindProfile("h100")->vulkan,
                                   FindProfile("mali-g610")->vulkan, FindProfile("v3d")->vulkan}) {
    for (const auto& [name, op] : AxisOps()) {
      for (const Shape& shape : shapes) {
        for (const Dispatch& dispatch : Planned(op, shape, device)) {
          const int64_t threads =
              GroupsOf(dispatch) * dispatch.group_size[0] * dispatch.group_size[1];
          EXPECT_LE(dispatch.rounds, MostRounds(device, threads))
              << name << " " << ToString(shape) << " on " << device.name << ": " << dispatch.choice;
        }
      }
    }
  }
}

TEST(LongLoops, AVocabularyTakesManyGroupsAndFewDispatches) {
  for (const auto& [name, op] : AxisOps()) {
    if (name != "softmax" && name != "arg-max" && name != "scan") continue;
    const std::vector<Dispatch> dispatches =
        Planned(op, {1, 128256, 1}, FindProfile("h100")->vulkan);
    EXPECT_EQ(dispatches.size(), name == "scan" ? 3 : 2) << name;
    EXPECT_GE(GroupsOf(dispatches.at(0)), 32) << name;
  }
}

TEST(LongLoops, TheWorkOfScatterAndTopKGrowsWithTheirSize) {
  for (const auto& [name, op] : AxisOps()) {
    if (name != "scatter" && name != "top-k") continue;
    std::vector<double> work;
    for (const int64_t length : {100000, 1000000}) {
      work.push_back(0);
      for (const Dispatch& dispatch : Planned(op, {1, length, 1}, FindProfile("h100")->vulkan))
        work.back() += static_cast<double>(GroupsOf(dispatch) * dispatch.group_size[0] *
                                           dispatch.group_size[1] * dispatch.rounds);
    }
    EXPECT_LE(work[1], 13 * work[0]) << name;
  }
}

}  // namespace
}  // namespace litegpu
