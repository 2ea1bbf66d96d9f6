#include "delegate/partition/partition.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/devices.h"
#include "delegate/partition/stand_ins.h"

namespace litegpu {

namespace {

std::vector<Shape> ShapesOf(const host::Context& context, const std::vector<int>& tensors) {
  std::vector<Shape> shapes(tensors.size());
  std::ranges::transform(tensors, shapes.begin(),
                         [&](int tensor) { return host::ShapeOf(context.tensors[tensor]); });
  return shapes;
}

}  // namespace

Partition::Partition(std::shared_ptr<Session> session, std::unique_ptr<StageRunner> runner,
                     const Grounds& grounds, host::Context& context,
                     const host::DelegateParams& params)
    : session_(std::move(session)),
      context_(context),
      bound_(*session_, context, params.delegate),
      inputs_(host::ToVector(params.inputs)),
      outputs_(runner->piece().HostOutputs()),
      listed_outputs_(host::ToVector(params.outputs)),
      runner_(std::move(runner)),
      variables_(std::make_unique<VariablePorts>(runner_->piece(), *session_)),
      verdict_{.pays = !grounds.on_the_cpu, .reason = grounds.reason} {
  std::erase(inputs_, Node::kAbsent);
  if (runner_->piece().OnlyMovesVariables()) {
    verdict_ = {.pays = false, .reason = "it only reads or assigns variables, and needs no kernel"};
  } else if (grounds.provisional) {
    judge_.emplace(runner_->piece(), *session_);
  }
}

absl::Status Partition::CaptureHostKernels(const Piece& piece) {
  shared_ = piece.shared;
  ASSIGN_OR_RETURN(
      host_kernels_,
      host::HostKernels::Capture(context_, StepsOnTheCpu(piece, *session_, context_), outputs_));
  return absl::OkStatus();
}

Partition::~Partition() = default;

void Partition::Close() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  if (context_.tensors != nullptr) empty_outputs_.Restore(context_);
  // If the host undoes delegation, another delegate must be able to take these.
  for (const int tensor : listed_outputs_) {
    if (context_.tensors != nullptr &&
        context_.tensors[tensor].buffer_handle == host::kNoBufferHandle)
      context_.tensors[tensor].delegate = nullptr;
  }
  host_kernels_.reset();
  judge_.reset();
  variables_.reset();
  shared_.reset();
  if (ForkedAfterUse()) std::ignore = runner_.release();
  runner_.reset();
}

absl::Status Partition::GiveUp(const absl::Status& cause) {
  if (!session_->options().fall_back || HasCause(cause, Cause::kBadValue) ||
      HasCause(cause, Cause::kInterrupted) || absl::IsDataLoss(cause))
    return cause;
  fallback_cause_ = cause;
  fallback_shapes_ = ShapesOf(context_, inputs_);
  if (!std::exchange(warned_, true)) session_->WarnOfFallback(runner_->piece().nodes.size(), cause);
  return absl::OkStatus();
}

bool Partition::Judge(HostSurroundings::Phase phase) {
  if (!judge_) return true;
  HostSurroundings surroundings(context_, phase, *variables_);
  const Verdict* verdict = judge_->Judge(surroundings);
  if (verdict != nullptr) verdict_ = *verdict;
  return verdict != nullptr;
}

void Partition::MakeOutputsDynamic() {
  dynamic_ = true;
  variables_->KeepOnHost();
  for (const int tensor : outputs_) host::MakeDynamic(context_.tensors[tensor]);
}

absl::Status Partition::PrepareOnDevice() {
  if (dynamic_) return absl::OkStatus();
  host_kernels_->ForgetOutputs();
  const absl::Cleanup forget = [&] { bound_.Forget(); };
  // Buffers that do not fit may yet be changed before inference.
  const bool bound = !NeedsHostMemory() && bound_.Find(inputs_, outputs_).ok();
  HostSurroundings surroundings(context_, HostSurroundings::Phase::kPreparing, *variables_,
                                bound ? &bound_ : nullptr);
  ASSIGN_OR_RETURN(const std::vector<Stage::Port>* outputs, runner_->Prepare(surroundings));
  if (outputs == nullptr) {
    MakeOutputsDynamic();
    return absl::OkStatus();
  }
  return surroundings.Resize(*outputs);
}

absl::Status Partition::Prepare() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  RETURN_IF_ERROR(SizeOutputs());
  std::vector<int> offered = outputs_;
  std::erase_if(offered, [&](int tensor) { return !shared_->offered_outputs.contains(tensor); });
  return bound_.OfferAgain(offered);
}

absl::Status Partition::SizeOutputs() {
  empty_outputs_.Restore(context_);
  if (!fallback_cause_.ok() && fallback_shapes_ != ShapesOf(context_, inputs_))
    fallback_cause_ = absl::OkStatus();
  if (!dynamic_ && !Judge(HostSurroundings::Phase::kPreparing)) MakeOutputsDynamic();
  if (!dynamic_ && !verdict_.pays) return host_kernels_->Prepare();
  if (fallback_cause_.ok()) {
    absl::Status status = PrepareOnDevice();
    if (status.ok()) return status;
    RETURN_IF_ERROR(GiveUp(status));
  }
  return WithContext(fallback_cause_.message(), host_kernels_->Prepare());
}

absl::Status Partition::InvokeOnDevice() {
  host_kernels_->ForgetOutputs();
  HostSurroundings surroundings(context_, HostSurroundings::Phase::kRunning, *variables_,
                                NeedsHostMemory() ? nullptr : &bound_);
  const auto run = [&] { return variables_->Around([&] { return runner_->Run(surroundings); }); };
  return NeedsHostMemory() ? bound_.OnHost(run) : bound_.OnDevice(run);
}

absl::Status Partition::Invoke() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  empty_outputs_.Restore(context_);
  const absl::Cleanup hide = [&] { empty_outputs_.Hide(context_, outputs_); };
  const absl::Cleanup forget = [&] { bound_.Forget(); };
  RETURN_IF_ERROR(bound_.Find(inputs_, outputs_));
  // With dynamic outputs, other values may fit where the last did not.
  if (dynamic_) {
    fallback_cause_ = absl::OkStatus();
    Judge(HostSurroundings::Phase::kRunning);
  }
  const auto on_host = [&] { return bound_.OnHost([&] { return host_kernels_->Invoke(); }); };
  if (!verdict_.pays) return on_host();
  if (fallback_cause_.ok()) {
    absl::Status status = InvokeOnDevice();
    if (status.ok()) return status;
    RETURN_IF_ERROR(GiveUp(status));
  }
  return WithContext(fallback_cause_.message(), on_host());
}

absl::StatusOr<PartitionReport> Partition::Report(const ReportDetail& detail) {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  PartitionReport report{.fallback_cause = std::string(fallback_cause_.message()),
                         .reason = verdict_.reason};
  if (runner_ == nullptr) return report;
  report.plans_made = runner_->plans_made();
  if (!fallback_cause_.ok() || !verdict_.pays) return report;
  ASSIGN_OR_RETURN(report.stages, runner_->Report(detail));
  if (!report.stages.empty()) report.device = Describe(runner_->engine()->device());
  return report;
}

}  // namespace litegpu
