#include "common/partition/partition_runner.h"

#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/catching.h"
#include "common/base/interrupt.h"
#include "common/partition/resident_ports.h"
#include "common/partition/size_samples.h"

namespace litegpu {

namespace {

std::vector<CompiledStage::Transfer> TransfersOf(const std::vector<Stage::Port>& ports,
                                                 const std::vector<ValueId>& values,
                                                 const Graph& graph, Bindings& io) {
  std::vector<CompiledStage::Transfer> transfers(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    transfers[i].resident = graph.values[values[i]].resident.has_value();
    if (ports[i].type != io[ports[i].tensor].type)
      transfers[i].converted.resize(ByteCount(ports[i].type, ElementCount(ports[i].shape)));
  }
  return transfers;
}

absl::Status SetArguments(CompiledStage& compiled, bool is_last, Bindings& io) {
  for (size_t i = 0; i < compiled.stage.inputs.size(); ++i) {
    auto& [resident, converted] = compiled.input_transfers[i];
    if (resident) continue;
    const Stage::Port& port = compiled.stage.inputs[i];
    ASSIGN_OR_RETURN(compiled.inputs[i], io.Read(port.tensor));
    if (converted.empty()) continue;
    ConvertElements(io[port.tensor].type, compiled.inputs[i], port.type, converted.data(),
                    ElementCount(port.shape));
    compiled.inputs[i] = converted.data();
  }
  for (size_t i = 0; i < compiled.stage.outputs.size(); ++i) {
    auto& [resident, converted] = compiled.output_transfers[i];
    const Stage::Port& port = compiled.stage.outputs[i];
    if (resident) {
      const Binding& binding = io[port.tensor];
      if (io.IsMirrored(binding)) compiled.outputs[i] = binding.resident->Mirror();
    } else if (!converted.empty()) {
      compiled.outputs[i] = converted.data();
    } else {
      compiled.outputs[i] = is_last && !port.bounded ? io.Write(port.tensor, port.shape)
                                                     : io.Stage(port.tensor, port.shape);
    }
  }
  return absl::OkStatus();
}

// Gives the outputs their real sizes and their own types.
void FinishOutputs(CompiledStage& compiled, Bindings& io) {
  std::span<const int32_t> sizes = compiled.bounded_sizes;
  for (size_t i = 0; i < compiled.stage.outputs.size(); ++i) {
    const Stage::Port& port = compiled.stage.outputs[i];
    const bool converts = !compiled.output_transfers[i].converted.empty();
    if (!converts && !port.bounded) continue;
    const Shape shape = port.bounded ? Trim(port, sizes, compiled.outputs[i]) : port.shape;
    std::byte* const staged = io.Stage(port.tensor, shape);
    if (converts)
      ConvertElements(port.type, compiled.outputs[i], io[port.tensor].type, staged,
                      ElementCount(shape));
  }
}

}  // namespace

absl::StatusOr<const std::vector<Stage::Port>*> PartitionRunner::Prepare(Bindings& io) {
  const absl::Status status = Run(io);
  if (IsUnknownValue(status)) return nullptr;
  RETURN_IF_ERROR(status);
  const CompiledStage& first = *plans_[{0, true}].latest();
  const bool certain =
      IsLast(first) && !first.stage.assumes_shapes && first.stage.bounded_sizes == 0;
  return certain ? &first.stage.outputs : nullptr;
}

absl::Status PartitionRunner::Run(Bindings& io) {
  for (Attempt attempt{rank_};;) {
    const absl::StatusOr<Engine*> engine = engines_->From(attempt.rank);
    if (HasCause(engine.status(), Cause::kDeviceFailed)) plans_.clear();
    if (!engine.ok()) return attempt.refusal.ok() ? engine.status() : attempt.refusal;
    if (std::exchange(engine_, *engine) != *engine) plans_.clear();

    const absl::StatusOr<RunOutcome> outcome = RunStages(attempt, io);
    if (outcome.ok() && outcome->kind == RunOutcome::kDone) {
      if (!attempt.refusal.ok()) {
        engines_->settings().logger.Log(LogLevel::kWarning, "a partition moves to ",
                                        Describe(engine_->device()), ": ",
                                        attempt.refusal.message());
      }
      rank_ = attempt.rank;
      return absl::OkStatus();
    }
    io.Undo(outcome.status());
    RETURN_IF_ERROR(Relax(attempt, outcome));
  }
}

absl::Status PartitionRunner::Relax(Attempt& attempt, const absl::StatusOr<RunOutcome>& outcome) {
  if (outcome.ok()) {
    if (outcome->kind == RunOutcome::kGuardFailed) Deoptimize(outcome->guard);
    if (outcome->kind != RunOutcome::kOtherShape) {
      attempt.outdated = std::exchange(plans_, {});
    } else if (!std::exchange(attempt.assumes_shapes, false)) {
      return outcome->error;
    }
    return absl::OkStatus();
  }
  const absl::Status& failure = outcome.status();
  const bool device_failed = HasCause(failure, Cause::kDeviceFailed);
  if (device_failed) plans_.clear();
  if (!engines_->settings().falls_back) return failure;
  if (device_failed) {
    engines_->Retire(attempt.rank, failure);
  } else if (HasCause(failure, Cause::kProgramRefused)) {
    attempt.refusal.Update(failure);
    ++attempt.rank;
  } else {
    return failure;
  }
  return absl::OkStatus();
}

absl::StatusOr<RunOutcome> PartitionRunner::RunStages(const Attempt& attempt, Bindings& io) try {
  for (size_t begin = 0;;) {
    PlanCache& cache = plans_[{begin, attempt.assumes_shapes}];
    CompiledStage* compiled = cache.Find(io);
    if (compiled == nullptr) {
      ASSIGN_OR_RETURN(compiled, Compile(begin, attempt, io));
    }
    // A size that is only planned for may be the model's placeholder.
    if (!cache.first_size && (io.running() || engine_->device().planning_only))
      cache.first_size = compiled->key.inputs;
    if (!io.running()) return RunOutcome();
    ASSIGN_OR_RETURN(RunOutcome outcome, RunStage(*compiled, io));
    if (outcome.kind != RunOutcome::kDone || IsLast(*compiled)) return outcome;
    begin = compiled->stage.end;
  }
} catch (...) {
  return CaughtException();
}

absl::StatusOr<CompiledStage*> PartitionRunner::Compile(size_t begin, const Attempt& attempt,
                                                        Bindings& io) {
  Capabilities capabilities = CapabilitiesOf(engine_->device(), engines_->settings().auto_cast);
  capabilities.assumes_shapes = attempt.assumes_shapes;
  ASSIGN_OR_RETURN(Stage lowered, LowerStage(partition_, begin, capabilities,
                                             [&](int tensor) { return io.ValueOf(tensor); }));
  CompiledStage compiled{PlanKey::Of(lowered, io), std::move(lowered)};
  PlanCache& cache = plans_[{begin, attempt.assumes_shapes}];
  Stage& stage = compiled.stage;
  Graph& graph = stage.graph;
  graph.policy = policy_;
  if (begin == 0 && IsLast(compiled) && engine_->driver() != nullptr)
    compiled.residents = MarkResidentPorts(stage, io);
  compiled.input_transfers = TransfersOf(stage.inputs, graph.inputs, graph, io);
  compiled.output_transfers = TransfersOf(stage.outputs, graph.outputs, graph, io);
  compiled.inputs.resize(stage.inputs.size());
  compiled.outputs.resize(stage.outputs.size());
  compiled.bounded_sizes.resize(stage.bounded_sizes);
  if (stage.bounded_sizes > 0)
    compiled.outputs.push_back(std::as_writable_bytes(std::span(compiled.bounded_sizes)).data());
  RETURN_IF_ERROR(CancelScope::RunBeside([&]() -> absl::Status {
    RETURN_IF_ERROR(ExpectAnySize(cache, compiled.key.inputs, begin, capabilities));
    cache.MakeRoom();
    ASSIGN_OR_RETURN(compiled.plan, cache.for_any_size
                                        ? cache.for_any_size(std::exchange(graph, {}))
                                        : engine_->Compile(std::exchange(graph, {})));
    return absl::OkStatus();
  }));
  ++plans_made_;
  return &cache.Add(std::move(compiled));
}

absl::Status PartitionRunner::ExpectAnySize(PlanCache& cache, const PlanKey::Inputs& inputs,
                                            size_t begin, const Capabilities& capabilities) {
  if (cache.for_any_size || engines_->settings().fixed_sizes) return absl::OkStatus();
  const Digest key = StageKey(partition_, begin);
  std::optional<SizeSamples> samples = SizeSamples::Parse(engine_->FindNote(key).value_or(""));
  const std::optional<PlanKey::Inputs>& first = cache.first_size;
  const bool second = first && *first != inputs;
  // The programs that were prepared are those for the note's first size, and those for any.
  if (!second && (!samples || samples->first == inputs)) return absl::OkStatus();
  if (!samples) {
    samples = {*first, inputs};
    engine_->KeepNote(key, samples->ToText());
  }
  // Where one tiling serves all sizes, that of a large one loses least.
  std::vector<Graph> graphs =
      samples->Lower(partition_, begin, capabilities, engine_->device().traits.portable_tilings);
  for (Graph& graph : graphs) graph.policy = policy_;
  ASSIGN_OR_RETURN(cache.for_any_size, engine_->CompilerForAnySize(graphs));
  return absl::OkStatus();
}

absl::StatusOr<RunOutcome> PartitionRunner::BindResidents(CompiledStage& compiled, Bindings& io) {
  const Home home = engines_->HomeOn(*engine_);
  for (const ResidentPort& port : compiled.residents) {
    ResidentTensor& resident = *io[port.tensor].resident;
    if (resident.bytes() < port.bytes)
      return Invalid(TensorLabel(*partition_.subgraph, port.tensor), " has outgrown its buffer");
    ASSIGN_OR_RETURN(buffers_.emplace_back(), resident.Begin(port.use, home));
    if (port.in_range && !resident.in_range())
      return RunOutcome{.kind = RunOutcome::kGuardFailed,
                        .guard = {GuardFailure::Kind::kOutOfRange, {}}};
  }
  ASSIGN_OR_RETURN(RunOutcome bound, compiled.plan->Bind(buffers_));
  if (bound.kind == RunOutcome::kDone) io.SetInFlight(compiled.residents);
  return bound;
}

absl::StatusOr<RunOutcome> PartitionRunner::RunStage(CompiledStage& compiled, Bindings& io) {
  const absl::Cleanup release = [&] { buffers_.clear(); };
  // Some drivers compile at the first run.
  const CancelScope::Unlocked unlocked(/*patient=*/std::exchange(compiled.has_run, true));
  RETURN_IF_ERROR(SetArguments(compiled, IsLast(compiled), io));
  if (!compiled.residents.empty()) {
    ASSIGN_OR_RETURN(RunOutcome bound, BindResidents(compiled, io));
    if (bound.kind != RunOutcome::kDone) return bound;
  }
  ASSIGN_OR_RETURN(RunOutcome ran, compiled.plan->Run(compiled.inputs, compiled.outputs));
  if (ran.kind == RunOutcome::kDone) FinishOutputs(compiled, io);
  return ran;
}

void PartitionRunner::Deoptimize(const GuardFailure& failure) {
  policy_.Deoptimize(failure);
  const Logger& logger = engines_->settings().logger;
  const Subgraph& subgraph = *partition_.subgraph;
  const std::string tensor =
      failure.origins.empty()
          ? "a tensor"
          : TensorLabel(subgraph, subgraph.nodes[failure.origins.back()].outputs.front());
  if (failure.kind == GuardFailure::Kind::kOutOfRange) {
    logger.Log(LogLevel::kInfo,
               "a cache may hold extreme values, so its partition reads masked keys too");
  } else if (failure.kind == GuardFailure::Kind::kWinograd) {
    logger.Log(LogLevel::kInfo, "the convolution that gives ", tensor,
               " met an extreme value, so its partition does without Winograd's method");
  } else {
    logger.Log(std::exchange(warned_of_range_, true) ? LogLevel::kInfo : LogLevel::kWarning, tensor,
               failure.kind == GuardFailure::Kind::kOverflow ? " is too large" : " is too small",
               " for float16, so this call and later ones use float32 for ",
               policy_.allows_any_halves() ? "it" : "all tensors of its partition");
  }
}

absl::StatusOr<std::vector<PlanReport>> PartitionRunner::Report(const ReportDetail& detail) {
  std::vector<PlanReport> reports;
  if (!engines_->Works(rank_)) return reports;
  for (const CompiledStage* compiled = plans_[{0, true}].latest(); compiled != nullptr;
       compiled = IsLast(*compiled) ? nullptr : plans_[{compiled->stage.end, true}].latest()) {
    ASSIGN_OR_RETURN(reports.emplace_back(), compiled->plan->Report(detail));
  }
  return reports;
}

}  // namespace litegpu
