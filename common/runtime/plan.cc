#include "common/runtime/plan.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "common/runtime/arena.h"
#include "common/runtime/first_launch.h"
#include "common/runtime/guard_records.h"
#include "common/runtime/loop_recording.h"
#include "common/runtime/recordings.h"
#include "common/runtime/transfers.h"

namespace litegpu {

namespace {

int64_t TotalBytes(const std::vector<Range>& ranges) {
  int64_t bytes = 0;
  for (const Range& range : ranges) bytes += range.bytes;
  return bytes;
}

class Plan : public Executable {
 public:
  Plan(const PlanResources& resources, Schedule schedule)
      : resources_(resources),
        dispatches_(std::move(schedule.dispatches)),
        loops_{std::move(schedule.loops), dispatches_, resources.speed},
        times_(PlanSubmissions(dispatches_, resources.speed)),
        guards_(dispatches_, resources.info.limits.alignment) {}

  // What fails most cheaply comes first, and what takes memory last.
  absl::Status Initialize(const Graph& graph, Refusals& refusals) {
    ASSIGN_OR_RETURN(arena_, PlanArena::LayOut(graph, dispatches_, loops_.loops, resources_.info));
    ASSIGN_OR_RETURN(programs_, resources_.programs.Get(dispatches_, refusals));
    RETURN_IF_ERROR(arena_.Allocate(resources_.device));
    arena_client_.emplace(resources_.arenas, arena_.shared_bytes());
    RETURN_IF_ERROR(arena_client_->Acquire().status());
    ASSIGN_OR_RETURN(weights_, resources_.weights.Place(dispatches_, resources_.info.limits));
    for (Dispatch& dispatch : dispatches_) dispatch.constants = {};  // They are on the device now.

    Commands commands;
    transfers_ = Transfers(graph, arena_, commands);
    RETURN_IF_ERROR(AllocateGuards(commands));
    checks_guards_ = graph.checks_guards;
    copied_in_bytes_ = TotalBytes(commands.inputs);
    copied_out_bytes_ = TotalBytes(commands.outputs);
    double flops = 0;
    for (size_t i = 0; i < dispatches_.size(); ++i) {
      commands.launches.push_back(LaunchOf(i));
      flops += dispatches_[i].flops;
    }
    commands.timeout += ExtraTimeout(flops);
    LayOutLoops(commands);
    recordings_.emplace(std::move(commands), arena_.placeholders(), arena_.shared_placeholder(),
                        [this](const Commands& bound) {
                          return loops_.loops.empty() ? Record(bound, programs_)
                                                      : RecordLoops(bound, loops_);
                        });
    return arena_.placeholders().empty() ? RequireDone(Bind({})) : absl::OkStatus();
  }

  absl::StatusOr<RunOutcome> Bind(std::span<const std::shared_ptr<const Buffer>> buffers) override {
    ASSIGN_OR_RETURN(const SharedArenas::Lease lease, arena_client_->Acquire());
    return RunOutcome::Of(recordings_->For(buffers, lease.buffer()).status());
  }

  absl::StatusOr<RunOutcome> Run(std::span<const std::byte* const> inputs,
                                 std::span<std::byte* const> outputs) override {
    ASSIGN_OR_RETURN(SharedArenas::Lease lease, arena_client_->Acquire());
    const absl::StatusOr<Recording*> latest = recordings_->Latest(lease.buffer());
    if (!latest.ok()) return RunOutcome::Of(latest.status());
    Recording* const recording = *latest;
    guard_failure_.reset();
    transfers_.CopyIn(inputs, *recording);
    if (guard_buffer_ != nullptr) std::memset(recording->Input(guard_input_), 0, guards_.bytes());
    if (!dispatches_.empty() || copied_out_bytes_ > 0) {
      const absl::Status ran = recording->Run();
      if (HasCause(ran, Cause::kDeviceFailed)) lease.Abandon();
      resources_.programs.Ban(ran);
      if (!ran.ok()) return RunOutcome::Of(ran);
    }
    if (!std::exchange(has_run_, true)) resources_.programs.SaveAfterRun();
    // One that has failed within a loop has ended the run there.
    if (guard_buffer_ != nullptr && !guard_failure_)
      GuardsHold(recording->Output(guard_output_), dispatches_.size());
    if (guard_failure_)
      return RunOutcome{RunOutcome::kGuardFailed, absl::AbortedError("a guard has failed"),
                        *guard_failure_};
    return RunOutcome::Of(transfers_.CheckAndCopyOut(inputs, *recording, outputs));
  }

  int64_t own_bytes() const override {
    // Its text, and what the driver has recorded.
    constexpr int64_t kDispatchBytes = 12 << 10;
    // A port may have a staging area too.
    return arena_.bytes() - arena_.shared_bytes() + copied_in_bytes_ + copied_out_bytes_ +
           kDispatchBytes * std::ssize(dispatches_);
  }

  absl::StatusOr<PlanReport> Report(const ReportDetail& detail) override {
    PlanReport report{.arena_bytes = arena_.bytes(),
                      .peak_live_bytes = arena_.peak_live_bytes(),
                      .weight_bytes = WeightBytes(),
                      .copied_in_bytes = copied_in_bytes_,
                      .copied_out_bytes = copied_out_bytes_};
    for (size_t i = 0; i < dispatches_.size(); ++i)
      report.steps.push_back(StepOf(dispatches_[i], times_[i], detail));
    if (detail.times && !dispatches_.empty()) {
      ASSIGN_OR_RETURN(const SharedArenas::Lease lease, arena_client_->Acquire());
      ASSIGN_OR_RETURN(const std::vector<double> seconds,
                       recordings_->Time(resources_.device, lease.buffer()));
      for (size_t i = 0; i < seconds.size(); ++i) report.steps[i].seconds = seconds[i];
    }
    return report;
  }

 private:
  // Each run starts by clearing their records, and ends by reading them.
  absl::Status AllocateGuards(Commands& commands) {
    if (guards_.bytes() == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(guard_buffer_, resources_.device.Allocate(guards_.bytes(), {}));
    guard_input_ = commands.inputs.size();
    guard_output_ = commands.outputs.size();
    commands.inputs.push_back({guard_buffer_.get(), 0, guards_.bytes()});
    commands.outputs.push_back(commands.inputs.back());
    return absl::OkStatus();
  }

  bool GuardsHold(const std::byte* records, size_t dispatches) {
    if (checks_guards_) guard_failure_ = guards_.FirstFailure(records, dispatches);
    return !guard_failure_;
  }

  void LayOutLoops(Commands& commands) {
    ForEachLoop(loops_.loops, [&](const Loop& loop) {
      if (loop.kind != Loop::Kind::kFixed)
        loops_.AddControl(loop.control, arena_.RangeOf(loop.control), commands);
    });
    loops_.guards = guard_output_;
    loops_.guards_hold = std::bind_front(&Plan::GuardsHold, this);
    loops_.record = [this](const Commands& segment, std::span<const size_t> positions) {
      std::vector<std::shared_ptr<StoredProgram>> programs;
      for (const size_t position : positions) programs.push_back(programs_[position]);
      return Record(segment, programs);
    };
  }

  absl::StatusOr<std::unique_ptr<Recording>> Record(
      Commands commands, const std::vector<std::shared_ptr<StoredProgram>>& programs) {
    Device& device = resources_.device;
    commands.checks_first_run = !has_run_;
    commands.may_use_command_buffers = resources_.info.features.command_buffers;
    absl::StatusOr<std::unique_ptr<Recording>> recording =
        device.info().quirks.compiles_at_launch
            ? RecordWithInterruptibleStart(device, std::move(commands), programs)
            : device.Record(commands);
    resources_.programs.Ban(recording.status());
    return recording;
  }

  Range RangeOf(size_t index, const Dispatch::Binding& binding) const {
    if (binding.is_tensor()) return arena_.RangeOf(binding.value);
    return binding.value == Dispatch::kGuard
               ? guards_.RangeOf(index, binding.index, guard_buffer_.get())
               : weights_[index][binding.index].range;
  }

  Launch LaunchOf(size_t index) const {
    const Dispatch& dispatch = dispatches_[index];
    Launch launch{.program = programs_[index]->program.get(),
                  .sizes = dispatch.PassedSizes(),
                  .groups = dispatch.groups,
                  .group_size = dispatch.group_size,
                  .ends_submission = index + 1 < times_.size() &&
                                     times_[index + 1].submission != times_[index].submission,
                  .is_long = resources_.speed.IsLong(dispatch)};
    for (const Dispatch::Binding& binding : dispatch.bindings)
      launch.bindings.push_back({RangeOf(index, binding), binding.written});
    return launch;
  }

  int64_t WeightBytes() const {
    int64_t bytes = 0;
    std::set<std::pair<const Buffer*, int64_t>> counted;
    for (const WeightStore::Resident& resident : weights_ | std::views::join) {
      if (counted.emplace(resident.range.buffer, resident.range.offset).second)
        bytes += resident.range.bytes;
    }
    return bytes;
  }

  PlanReport::Step StepOf(const Dispatch& dispatch, const PlannedTime& time,
                          const ReportDetail& detail) const {
    std::vector<PlanReport::Step> parts;
    parts.reserve(dispatch.parts.size());
    for (size_t index = 0; index < dispatch.parts.size(); ++index)
      parts.push_back(StepOf(dispatch.PartAlone(index), {0, time.submission}, detail));
    return {.kernel = dispatch.kernel,
            .choice = dispatch.choice,
            .chosen_by = dispatch.chosen_by,
            .origins = dispatch.origins,
            .flops = dispatch.flops,
            .bytes = dispatch.bytes,
            .groups = dispatch.groups,
            .group_size = dispatch.group_size,
            .needs = dispatch.needs,
            .loop_multiply_adds = dispatch.loop_multiply_adds,
            .inner_trips = dispatch.inner_trips,
            .rounds = dispatch.rounds,
            .why_float32 = dispatch.why_float32,
            .submission = time.submission,
            .planned_seconds = time.seconds,
            .source = detail.sources ? dispatch.Source(resources_.info.api).text : "",
            .parts = std::move(parts)};
  }

  PlanResources resources_;
  std::vector<Dispatch> dispatches_;
  LoopLayout loops_;
  // These three have an entry for each dispatch.
  std::vector<PlannedTime> times_;
  std::vector<std::shared_ptr<StoredProgram>> programs_;
  std::vector<std::vector<WeightStore::Resident>> weights_;
  PlanArena arena_;
  std::optional<SharedArenas::Client> arena_client_;
  Transfers transfers_;
  GuardRecords guards_;
  std::unique_ptr<Buffer> guard_buffer_;  // Null if nothing is guarded.
  // Its places among the recording's inputs and outputs.
  size_t guard_input_ = 0;
  size_t guard_output_ = 0;
  bool checks_guards_ = true;
  std::optional<GuardFailure> guard_failure_;
  int64_t copied_in_bytes_ = 0;
  int64_t copied_out_bytes_ = 0;
  bool has_run_ = false;
  std::optional<Recordings> recordings_;  // Last, so that they go first.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> CreatePlan(const Graph& graph, Schedule schedule,
                                                       const PlanResources& resources,
                                                       Refusals& refusals) {
  auto plan = std::make_unique<Plan>(resources, std::move(schedule));
  RETURN_IF_ERROR(plan->Initialize(graph, refusals));
  return plan;
}

}  // namespace litegpu
