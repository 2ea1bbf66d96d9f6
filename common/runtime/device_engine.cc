#include "common/runtime/device_engine.h"

#include <optional>
#include <utility>

#include "common/base/interrupt.h"
#include "common/base/status.h"
#include "common/kernels/catalog.h"
#include "common/runtime/planner.h"
#include "common/tuning/device_costs.h"

namespace litegpu {

DeviceEngine::DeviceEngine(std::unique_ptr<Device> device, const Settings& settings)
    : device_(std::move(device)),
      target_(settings.target),
      logger_(settings.logger),
      crashes_(settings.crashes),
      programs_(*device_, ProgramCache(settings.program_folder), crashes_, logger_,
                settings.prepares),
      weights_(*device_),
      arenas_(*device_),
      tuner_(target_, settings.tuning, logger_),
      speedometer_({target_.device.traits.flops_per_second, target_.device.traits.bytes_per_second},
                   settings.measures_speed ? Speedometer::Measure([this](const Speed& prior) {
                     return MeasureFlopsPerSecond(BuilderWith(programs_, prior),
                                                  prior.flops_per_second);
                   })
                                           : nullptr) {}

DeviceCosts DeviceEngine::costs() {
  std::call_once(costs_measured_, [&] {
    costs_ = MeasureCosts(BuilderWith(programs_, speedometer_.prior())).value_or(DeviceCosts());
  });
  return costs_;
}

absl::StatusOr<DevicePeaks> DeviceEngine::MeasurePeaks() {
  return litegpu::MeasurePeaks(BuilderWith(programs_, speedometer_.prior()), device());
}

absl::StatusOr<std::unique_ptr<Executable>> DeviceEngine::Compile(Graph graph) {
  const InterruptWatch interrupt;
  Optimize(graph, PassOptionsFor(target_));
  ASSIGN_OR_RETURN(const Speed speed, speedometer_.For(graph));
  if (tuner_.searches()) RETURN_IF_ERROR(Search(graph, speed));
  RETURN_IF_ERROR(interrupt.Check());
  return PlanWithStoredChoices(graph, speed, nullptr);
}

absl::StatusOr<Compiler> DeviceEngine::CompilerForAnySize(std::span<Graph> samples) {
  PassOptions passes = PassOptionsFor(target_);
  // That holds only for a few rows of a small image.
  passes.fuse_small_layers = false;
  for (Graph& sample : samples) Optimize(sample, passes);
  const auto kernel_set = std::make_shared<KernelSet>();
  const bool one_each = target_.device.traits.portable_tilings;
  std::vector<Dispatch> needed =
      kernel_set->Learn(samples, target_, std::bind_front(&Tuner::Choose, &tuner_), one_each);
  // A plan that needs a refused program steps down.
  Refusals refusals;
  auto programs = programs_.Get(needed, refusals);
  if (HasCause(programs.status(), Cause::kProgramRefused)) {
    logger_.Log(LogLevel::kInfo, "a later size may have to compile: ", programs.status().message());
    std::erase_if(needed, [&](const Dispatch& one) { return refusals.contains(one.ProgramKey()); });
    programs = programs_.Get(needed, refusals);
  }
  if (EndsPlanning(programs.status())) return programs.status();
  // The store drops programs that nobody holds.
  return [this, passes, kernel_set,
          held = programs](Graph graph) -> absl::StatusOr<std::unique_ptr<Executable>> {
    Optimize(graph, passes);
    ASSIGN_OR_RETURN(const Speed speed, speedometer_.For(graph));
    return PlanWithStoredChoices(graph, speed, kernel_set.get());
  };
}

absl::Status DeviceEngine::Search(const Graph& graph, const Speed& speed) {
  // Programs that are only tried stay out of the cache on disk.
  ProgramStore candidates(*device_, ProgramCache({}), crashes_, Logger());
  // A failure comes again when its candidate is built.
  const auto precompile = [&](std::span<const Dispatch> dispatches) {
    Refusals refusals;
    candidates.Get(dispatches, refusals).IgnoreError();
  };
  absl::Status searched = tuner_.Search(graph, BuilderWith(candidates, speed), precompile, costs());
  if (searched.ok() || EndsPlanning(searched)) return searched;
  logger_.Log(LogLevel::kWarning, "tuning stopped: ", searched.message());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Executable>> DeviceEngine::PlanWithStoredChoices(
    Graph& graph, const Speed& speed, KernelSet* kernel_set) {
  // The set's choices were made for earlier plans.
  bool chosen = kernel_set != nullptr;
  const Chooser stored = [&](const Op& op, const Graph& current) {
    auto choice = tuner_.Choose(op, current);
    chosen |= choice.has_value();
    return choice;
  };
  const PlanResources resources = ResourcesWith(programs_, speed);
  absl::StatusOr<std::unique_ptr<Executable>> plan =
      PlanSteppingDown(graph, target_, stored, resources, logger_, kernel_set);
  if (plan.ok() || !chosen || EndsPlanning(plan.status())) return plan;
  // A choice that was made on another device may need more memory than this one has.
  return PlanSteppingDown(graph, target_, nullptr, resources, logger_);
}

absl::StatusOr<std::unique_ptr<Executable>> DeviceEngine::Build(Graph graph,
                                                                const Chooser& chooser) {
  return PlanOnce(graph, target_, chooser, ResourcesWith(programs_, speedometer_.prior()));
}

PlanResources DeviceEngine::ResourcesWith(ProgramStore& programs, const Speed& speed) {
  return {*device_, device(), programs, weights_, arenas_, speed};
}

Builder DeviceEngine::BuilderWith(ProgramStore& programs, const Speed& speed) {
  return [this, resources = ResourcesWith(programs, speed)](Graph graph, const Chooser& chooser) {
    return PlanSteppingDown(graph, target_, chooser, resources, logger_);
  };
}

}  // namespace litegpu
