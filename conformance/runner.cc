#include "conformance/runner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status.h"
#include "common/reference/reference.h"
#include "conformance/building.h"
#include "conformance/tolerance.h"

namespace litegpu::conformance {
namespace {

using Bytes = std::vector<std::byte>;

constexpr int64_t kGuardBytes = 512;
// As a float this is far from any result, and as a bool it is neither value.
constexpr std::byte kPoison{0xF5};

Outcome Failed(absl::string_view message) { return {Outcome::kFailed, std::string(message)}; }

// Puts guard bytes around each output that the device writes, and makes it an
// input too, so that it starts out poisoned. Tells which outputs have guards.
std::vector<bool> AddGuards(Graph& graph) {
  std::set<ValueId> guarded;
  for (const Op& op : graph.ops) {
    const ValueId value = op.destination.value;
    if (std::ranges::count(graph.outputs, value) > 0 &&
        std::ranges::count(graph.checks, value, &RangeCheck::value) == 0)
      guarded.insert(value);
  }
  for (Op& op : graph.ops) {
    op.ForEachOperand([&](Operand& operand) {
      if (guarded.contains(operand.value))
        operand.view = View(operand.view.offset() + kGuardBytes * 8 / BitsOf(operand.type),
                            operand.view.dimensions());
    });
  }
  for (const ValueId value : guarded) {
    graph.values[value].count += 2 * kGuardBytes * 8 / BitsOf(graph.values[value].type);
    graph.inputs.push_back(value);
  }
  std::vector<bool> flags(graph.outputs.size());
  for (size_t i = 0; i < flags.size(); ++i) flags[i] = guarded.contains(graph.outputs[i]);
  return flags;
}

// The memory for one run of a graph. Inputs past the case's own are poison.
struct Memory {
  Memory(const Graph& graph, const Stage& stage, const Case& test) {
    for (const Stage::Port& port : stage.inputs) inputs.push_back(test.data.at(port.tensor).data());
    for (size_t i = inputs.size(); i < graph.inputs.size(); ++i)
      inputs.push_back(poison.emplace_back(graph.values[graph.inputs[i]].bytes(), kPoison).data());
    for (const ValueId value : graph.outputs)
      outputs.push_back(results.emplace_back(graph.values[value].bytes(), kPoison).data());
  }

  std::vector<Bytes> poison;
  std::vector<Bytes> results;
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
};

bool Uses(Executable& executable, const char* kernel) {
  const PlanReport report = executable.Report({}).value_or(PlanReport());
  return std::ranges::count(report.steps, kernel, &PlanReport::Step::kernel) > 0;
}

std::optional<std::string> FirstFault(const Stage& stage, const Memory& actual,
                                      const Memory& expected, const std::vector<bool>& guarded,
                                      const Tolerance& tolerance) {
  for (size_t i = 0; i < guarded.size(); ++i) {
    const std::span<const std::byte> all = actual.results[i];
    const size_t guard = guarded[i] ? kGuardBytes : 0;
    const auto intact = [&](std::span<const std::byte> bytes) {
      return std::ranges::count(bytes, kPoison) == std::ssize(bytes);
    };
    if (!intact(all.first(guard)))
      return absl::StrCat("the device wrote before the start of output ", i);
    if (!intact(all.last(guard)))
      return absl::StrCat("the device wrote past the end of output ", i);
    const Value& value = stage.graph.values[stage.graph.outputs[i]];
    const Stage::Port port = i < stage.outputs.size()
                                 ? stage.outputs[i]
                                 : Stage::Port{.shape = {value.count}, .type = value.type};
    if (const auto fault = tolerance.Compare(port.type, all.subspan(guard), expected.results[i]))
      return absl::StrCat("output ", i, " ", ToString(port.shape), ": ", *fault);
  }
  return std::nullopt;
}

}  // namespace

Outcome RunCase(const Case& test, DeviceEngine& engine) {
  const absl::StatusOr<Stage> stage = test.Lower(engine.device().limits.int64);
  if (test.Has("invalid"))
    return stage.ok() ? Failed("it is invalid, and was not refused") : Outcome();
  if (!stage.ok())
    return {test.Lower().ok() ? Outcome::kUnsupported : Outcome::kFailed,
            std::string(stage.status().message())};
  const Memory expected(stage->graph, *stage, test);
  const absl::Status verdict = reference::RunGraph(stage->graph, expected.inputs, expected.outputs);
  if (verdict.ok() == test.Has("out_of_range"))
    return Failed(absl::StrCat("the reference gives ", verdict.ToString()));

  Graph graph = Optimized(test, stage->graph, engine);
  const std::vector<bool> guarded = AddGuards(graph);
  std::string forced;
  const absl::StatusOr<std::unique_ptr<Executable>> executable =
      BuildAsAsked(test, graph, engine, forced);
  if (!executable.ok())
    return {absl::IsUnimplemented(executable.status()) ? Outcome::kUnsupported : Outcome::kFailed,
            std::string(executable.status().message())};

  const Memory actual(graph, *stage, test);
  const absl::Status status = RequireDone((*executable)->Run(actual.inputs, actual.outputs));
  if (status != verdict)
    return Failed(absl::StrCat("the device gives ", status.ToString(), forced));
  if (!status.ok()) return {};
  Tolerance tolerance =
      Tolerance::Of(stage->graph, test.Has("fp16"), Uses(**executable, "winograd_input"));
  // An activation in one byte is off by up to 2^-8 of its block's largest, and a sum by 2^-6 of
  // a typical one at five standard deviations. In float32 the same kernel gets no allowance.
  constexpr double kByteRoundings = 1 << 17;
  if (test.Has("fp16") && !stage->graph.dynamic_range_nodes.empty() &&
      Uses(**executable, "quantise_blocks"))
    tolerance.roundings += kByteRoundings;
  tolerance.unbiased = test.Has("unbiased");
  const std::optional<std::string> fault = FirstFault(*stage, actual, expected, guarded, tolerance);
  return fault ? Failed(*fault + forced) : Outcome();
}

}  // namespace litegpu::conformance
