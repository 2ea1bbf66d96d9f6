#include "common/runtime/plan.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "common/base/integers.h"
#include "common/memory/memory_plan.h"

namespace litegpu {

namespace {

// About a tenth of a second on a slow GPU of each kind.
double SubmissionFlops(const DeviceInfo& info) {
  return info.kind == DeviceInfo::Kind::kIntegrated ? 2e9 : 5e10;
}

class Plan : public Executable {
 public:
  explicit Plan(const PlanResources& resources) : resources_(resources) {}

  absl::Status Initialize(const Graph& graph, std::vector<Dispatch> dispatches) {
    ASSIGN_OR_RETURN(const std::vector<Range> ranges, AllocateArena(graph, dispatches));
    ASSIGN_OR_RETURN(weights_, resources_.weights.Place(dispatches, resources_.info.limits));
    Commands commands;
    AddTransfers(graph, ranges, commands);
    double flops = 0;
    double total_flops = 0;
    std::set<std::pair<const Buffer*, int64_t>> counted;
    for (size_t i = 0; i < dispatches.size(); ++i) {
      Dispatch& dispatch = dispatches[i];
      ASSIGN_OR_RETURN(programs_.emplace_back(), resources_.programs.Get(dispatch));
      Launch& launch = commands.launches.emplace_back(
          Launch{programs_.back().get(), {}, dispatch.sizes, dispatch.groups, dispatch.group_size});
      const Range& constants = weights_[i].range;
      for (const auto& [value, written] : dispatch.bindings)
        launch.bindings.push_back(
            {value == Dispatch::kConstants ? constants : ranges[value], written});
      if (counted.emplace(constants.buffer, constants.offset).second)
        memory_.weight_bytes += constants.bytes;
      total_flops += dispatch.flops;
      flops += dispatch.flops;
      launch.ends_submission =
          flops > SubmissionFlops(resources_.info) && i + 1 < dispatches.size();
      if (launch.ends_submission) flops = 0;
      dispatch.constants = {};  // They are on the device now.
    }
    // No device takes a microsecond for a hundred operations.
    commands.timeout += std::chrono::milliseconds(static_cast<int64_t>(total_flops * 1e-5));
    ASSIGN_OR_RETURN(recording_, resources_.device.Record(commands));
    dispatches_ = std::move(dispatches);
    return absl::OkStatus();
  }

  absl::Status Run(std::span<const std::byte* const> inputs,
                   std::span<std::byte* const> outputs) override {
    for (size_t slot = 0; slot < uploads_.size(); ++slot)
      std::memcpy(recording_->Input(slot), inputs[uploads_[slot].input], uploads_[slot].bytes);
    if (!dispatches_.empty() || !externals_.empty()) RETURN_IF_ERROR(recording_->Run());
    if (!std::exchange(has_run_, true)) resources_.programs.SaveAfterRun();

    const auto data_of = [&](const Result& result) {
      if (result.value.constant != nullptr) return result.value.constant->data();
      return result.slot >= 0 ? recording_->Output(result.slot) : inputs[result.input];
    };
    for (size_t i = 0; i < checks_.size(); ++i) {
      const Result& checked = results_[outputs.size() + i];
      RETURN_IF_ERROR(RunCheck(checks_[i], checked.value, data_of(checked)));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (results_[i].value.count > 0 && results_[i].value.external == nullptr)
        std::memmove(outputs[i], data_of(results_[i]), results_[i].value.bytes());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PlanReport> Report(const ReportDetail& detail) override {
    PlanReport report = memory_;
    for (const Dispatch& dispatch : dispatches_) {
      report.steps.push_back({dispatch.kernel, dispatch.choice, dispatch.origins, dispatch.flops,
                              dispatch.bytes, dispatch.groups, dispatch.group_size, dispatch.needs,
                              dispatch.loop_multiply_adds, dispatch.inner_trips});
      if (detail.sources) report.steps.back().source = dispatch.Source(resources_.info.api).text;
    }
    if (detail.times && !dispatches_.empty()) {
      ASSIGN_OR_RETURN(const std::vector<double> seconds, recording_->Time());
      for (size_t i = 0; i < seconds.size(); ++i) report.steps[i].seconds = seconds[i];
    }
    return report;
  }

 private:
  struct Upload {
    size_t input;
    int64_t bytes;
  };
  // A constant, a slot of the recording's outputs, or an input passed through.
  struct Result {
    Value value;
    int slot = -1;
    int input = -1;
  };

  // The range of each value that a dispatch binds; the others get none.
  absl::StatusOr<std::vector<Range>> AllocateArena(const Graph& graph,
                                                   const std::vector<Dispatch>& dispatches) {
    const Limits& limits = resources_.info.limits;
    std::vector<int> index_of(graph.values.size(), -1);
    std::vector<Lifetime> lifetimes;
    written_.resize(graph.values.size());
    for (int step = 0; step < std::ssize(dispatches); ++step) {
      for (const auto& [value, written] : dispatches[step].bindings) {
        if (value == Dispatch::kConstants) continue;
        if (written) written_[value] = true;
        if (graph.values[value].external != nullptr) continue;
        if (index_of[value] < 0) {
          index_of[value] = static_cast<int>(lifetimes.size());
          lifetimes.push_back(
              {resources_.info.BoundBytes(graph.values[value].bytes()), step, step});
          if (lifetimes.back().bytes > limits.binding_bytes) {
            return Unsupported("a tensor of ", lifetimes.back().bytes,
                               " bytes is above the device's bindings of ", limits.binding_bytes);
          }
        }
        lifetimes[index_of[value]].last = step;
      }
    }
    for (const ValueId value : graph.inputs) {
      if (index_of[value] >= 0) lifetimes[index_of[value]].first = 0;
    }
    for (const ValueId value : graph.Results()) {
      if (written_[value] && index_of[value] >= 0)
        lifetimes[index_of[value]].last = static_cast<int>(dispatches.size()) - 1;
    }

    ASSIGN_OR_RETURN(const MemoryPlan plan,
                     PlanMemory(lifetimes, limits.alignment, limits.buffer_bytes));
    memory_.arena_bytes = plan.TotalBytes();
    memory_.peak_live_bytes = PeakLiveBytes(lifetimes);
    for (const int64_t bytes : plan.buffer_bytes) {
      ASSIGN_OR_RETURN(arena_.emplace_back(), resources_.device.Allocate(bytes, {}));
    }
    std::vector<Range> ranges(graph.values.size());
    for (size_t value = 0; value < ranges.size(); ++value) {
      const int index = index_of[value];
      if (const std::shared_ptr<const Buffer>& external = graph.values[value].external) {
        ranges[value] = {externals_.emplace_back(external).get(), 0,
                         resources_.info.BoundBytes(graph.values[value].bytes())};
      }
      if (index >= 0)
        ranges[value] = {arena_[plan.places[index].buffer].get(), plan.places[index].offset,
                         lifetimes[index].bytes};
    }
    return ranges;
  }

  void AddTransfers(const Graph& graph, const std::vector<Range>& ranges, Commands& commands) {
    const auto exact = [&](ValueId value) {
      return Range{ranges[value].buffer, ranges[value].offset, graph.values[value].bytes()};
    };
    std::vector<int> input_of(graph.values.size(), -1);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const ValueId value = graph.inputs[i];
      input_of[value] = static_cast<int>(i);
      if (ranges[value].buffer == nullptr || graph.values[value].external != nullptr) continue;
      commands.inputs.push_back(exact(value));
      uploads_.push_back({i, commands.inputs.back().bytes});
    }
    for (const ValueId value : graph.Results()) {
      const bool external = graph.values[value].external != nullptr;
      const bool checked = results_.size() >= graph.outputs.size();
      const bool download = external ? checked : written_[value];
      results_.push_back({graph.values[value],
                          download ? static_cast<int>(commands.outputs.size()) : -1,
                          input_of[value]});
      if (download) commands.outputs.push_back(exact(value));
    }
    checks_ = graph.checks;
  }

  PlanResources resources_;
  std::vector<bool> written_;
  std::vector<Upload> uploads_;
  std::vector<Result> results_;
  std::vector<RangeCheck> checks_;
  std::vector<Dispatch> dispatches_;
  PlanReport memory_;
  bool has_run_ = false;

  std::vector<std::unique_ptr<Buffer>> arena_;
  std::vector<std::shared_ptr<const Buffer>> externals_;
  std::vector<WeightStore::Resident> weights_;
  std::vector<std::shared_ptr<const Program>> programs_;
  std::unique_ptr<Recording> recording_;  // Last, so that it goes first.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> CreatePlan(const Graph& graph,
                                                       std::vector<Dispatch> dispatches,
                                                       const PlanResources& resources) {
  auto plan = std::make_unique<Plan>(resources);
  RETURN_IF_ERROR(plan->Initialize(graph, std::move(dispatches)));
  return plan;
}

}  // namespace litegpu
