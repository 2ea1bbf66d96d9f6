#include "delegate/partition/delegate_kernel.h"

#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/driver_use.h"
#include "delegate/partition/fallback_kernels.h"
#include "delegate/partition/partitions.h"

namespace litegpu {

DelegateKernel::DelegateKernel(std::shared_ptr<Session> session, host::Context& context,
                               const host::DelegateParams& params, Setup setup)
    : session_(std::move(session)),
      context_(context),
      outputs_(WithoutVariables(*setup.partition.subgraph, setup.partition.outputs)),
      listed_outputs_(host::ToVector(params.outputs)),
      offered_outputs_(setup.offered_outputs),
      runner_(setup.runner != nullptr ? std::move(setup.runner)
                                      : std::make_unique<PartitionRunner>(
                                            WithRowUpdates(setup.partition), session_->engines())),
      bindings_(std::make_unique<HostBindings>(
          context, setup.partition, HostBindings::Buffers{session_.get(), params.delegate})),
      host_kernels_(std::make_unique<host::HostKernels>(
          context, FallbackSteps(setup.partition, *session_, context), outputs_)),
      decision_(setup.decision) {
  if (OnlyMovesVariables(setup.partition)) {
    decision_ = {false, "it only reads or assigns variables, and needs no kernel"};
  } else if (decision_.provisional) {
    shape_decisions_.emplace(runner_->partition(), *session_);
  }
}

void DelegateKernel::Close() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  if (context_.tensors != nullptr) RestoreEmptyOutputs();
  // If the host undoes delegation, another delegate must be able to take these.
  for (const int tensor : listed_outputs_) {
    if (context_.tensors != nullptr &&
        context_.tensors[tensor].buffer_handle == host::kNoBufferHandle)
      context_.tensors[tensor].delegate = nullptr;
  }
  host_kernels_.reset();
  shape_decisions_.reset();
  bindings_.reset();
  if (DriversAreGone()) std::ignore = runner_.release();
  runner_.reset();
}

void DelegateKernel::HideEmptyOutputs() {
  for (const int index : outputs_) {
    host::Tensor& tensor = context_.tensors[index];
    if (IsEmptyAndDynamic(tensor) && tensor.data != nullptr)
      hidden_memory_[index] = std::exchange(tensor.data, nullptr);
  }
}

void DelegateKernel::RestoreEmptyOutputs() {
  for (const auto& [index, data] : std::exchange(hidden_memory_, {})) {
    host::Tensor& tensor = context_.tensors[index];
    if (IsEmptyAndDynamic(tensor) && tensor.data == nullptr) tensor.data = data;
  }
}

std::vector<Shape> DelegateKernel::InputShapes() {
  std::vector<Shape> shapes;
  for (const int tensor : runner_->partition().inputs)
    shapes.push_back(bindings_->io()[tensor].shape);
  return shapes;
}

void DelegateKernel::ConsiderFallback(const absl::Status& cause) {
  if (cause.ok() || !session_->options().fall_back || HasCause(cause, Cause::kBadValue) ||
      HasCause(cause, Cause::kInterrupted) || absl::IsDataLoss(cause))
    return;
  fallback_cause_ = cause;
  fallback_shapes_ = InputShapes();
  if (!std::exchange(warned_, true))
    session_->WarnOfFallback(runner_->partition().nodes.size(), cause);
}

bool DelegateKernel::Decide() {
  if (!shape_decisions_) return true;
  const Decision* const decision = shape_decisions_->For(bindings_->io());
  if (decision != nullptr) decision_ = *decision;
  return decision != nullptr;
}

absl::Status DelegateKernel::SizeOutputs() {
  Bindings& io = bindings_->io();
  if (io.keeps_on_cpu() || !Decide()) return bindings_->SizeOutputs(nullptr);
  if (!fallback_cause_.ok() && fallback_shapes_ != InputShapes())
    fallback_cause_ = absl::OkStatus();
  if (IsOnDevice()) {
    host_kernels_->ForgetOutputs();
    const absl::StatusOr<const std::vector<Stage::Port>*> outputs = runner_->Prepare(io);
    ConsiderFallback(outputs.status());
    if (IsOnDevice()) return outputs.ok() ? bindings_->SizeOutputs(*outputs) : outputs.status();
  }
  const absl::Status sized = bindings_->PrepareOnCpu(*host_kernels_);
  return fallback_cause_.ok() ? sized : WithContext(fallback_cause_.message(), sized);
}

absl::Status DelegateKernel::Prepare() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  RestoreEmptyOutputs();
  RETURN_IF_ERROR(bindings_->Collect(Phase::kPreparing));
  RETURN_IF_ERROR(SizeOutputs());
  // The buffers that a CompiledModel creates next must hold them.
  for (const int tensor : offered_outputs_)
    RETURN_IF_ERROR(
        session_->model_buffers().Offer(context_, tensor, ModelBuffers::Creates::kCpuMemory));
  return absl::OkStatus();
}

absl::Status DelegateKernel::Invoke() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  RestoreEmptyOutputs();
  const absl::Cleanup hide = [&] { HideEmptyOutputs(); };
  RETURN_IF_ERROR(bindings_->Collect(Phase::kRunning));
  // Where values decide shapes, these may fit where the last did not.
  if (bindings_->io().keeps_on_cpu()) {
    fallback_cause_ = absl::OkStatus();
    Decide();
  }
  absl::Status ran;
  if (IsOnDevice()) {
    host_kernels_->ForgetOutputs();
    ran = runner_->Run(bindings_->io());
    ConsiderFallback(ran);
  }
  if (!IsOnDevice()) ran = bindings_->RunOnCpu(*host_kernels_);
  return bindings_->Commit(fallback_cause_.ok() ? ran
                                                : WithContext(fallback_cause_.message(), ran));
}

absl::StatusOr<PartitionReport> DelegateKernel::Report(const ReportDetail& detail) {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  PartitionReport report{.fallback_cause = std::string(fallback_cause_.message()),
                         .reason = decision_.reason};
  if (runner_ == nullptr) return report;
  report.plans_made = runner_->plans_made();
  if (!IsOnDevice()) return report;
  ASSIGN_OR_RETURN(report.stages, runner_->Report(detail));
  if (!report.stages.empty()) report.device = Describe(runner_->engine()->device());
  return report;
}

}  // namespace litegpu
