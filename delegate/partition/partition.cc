#include "delegate/partition/partition.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/catching.h"
#include "core/devices.h"

namespace litegpu {

namespace {

bool HasHandle(const host::Tensor& tensor, const host::Delegate* delegate) {
  return tensor.delegate == delegate && tensor.buffer_handle != host::kNoBufferHandle;
}

class HostSurroundings : public Surroundings {
 public:
  // Before inference, only what the host folded has its value.
  // With `handles`, tensors that have one are used where they are.
  HostSurroundings(host::Context& context, bool running, BufferHandles* handles,
                   const host::Delegate* delegate)
      : context_(context), running_(running), handles_(handles), delegate_(delegate) {}

  std::shared_ptr<const Buffer> External(int tensor) override {
    const host::Tensor& source = context_.tensors[tensor];
    return handles_ != nullptr && HasHandle(source, delegate_)
               ? handles_->Find(source).value_or(nullptr)
               : nullptr;
  }

  HostTensor Input(int tensor) override {
    const host::Tensor& source = context_.tensors[tensor];
    return {host::ShapeOf(source),
            running_ || source.allocation == host::Allocation::kPersistentReadOnly ? source.data
                                                                                   : nullptr};
  }

  absl::StatusOr<std::byte*> Output(int tensor, const Shape& shape) override {
    RETURN_IF_ERROR(host::Resize(context_, tensor, shape));
    std::byte* data = context_.tensors[tensor].data;
    if (data == nullptr && ElementCount(shape) > 0)
      return Invalid("output tensor ", tensor, " has no memory");
    return data;
  }

 private:
  host::Context& context_;
  bool running_;
  BufferHandles* handles_;
  const host::Delegate* delegate_;
};

std::vector<Shape> ShapesOf(const host::Context& context, const std::vector<int>& tensors) {
  std::vector<Shape> shapes(tensors.size());
  std::ranges::transform(tensors, shapes.begin(),
                         [&](int tensor) { return host::ShapeOf(context.tensors[tensor]); });
  return shapes;
}

// The nodes, behind those that make the constants they read.
std::vector<int> WithConstantProducers(const SharedSubgraph& shared,
                                       const std::vector<int>& nodes) {
  std::vector<int> ordered;
  std::set<int> seen;
  const std::function<void(int)> add = [&](int node) {
    if (!seen.insert(node).second) return;
    for (const int tensor : shared.subgraph.nodes[node].inputs) {
      if (tensor >= 0 && shared.constant_producers[tensor] >= 0)
        add(shared.constant_producers[tensor]);
    }
    ordered.push_back(node);
  };
  std::ranges::for_each(nodes, add);
  return ordered;
}

}  // namespace

Partition::Partition(std::shared_ptr<Session> session, std::shared_ptr<const SharedSubgraph> shared,
                     host::Context& context)
    : session_(std::move(session)), shared_(std::move(shared)), context_(context) {}

absl::StatusOr<std::shared_ptr<Partition>> Partition::Create(
    const std::shared_ptr<Session>& session, std::shared_ptr<const SharedSubgraph> shared,
    host::Context& context, const host::DelegateParams& params) {
  auto partition = std::make_shared<Partition>(session, shared, context);
  const Subgraph& subgraph = shared->subgraph;
  // A folded constant is written only if it leaves the subgraph.
  const auto is_written = [&](int tensor) {
    return tensor < 0 || shared->constant_producers[tensor] < 0 ||
           std::ranges::binary_search(subgraph.outputs, tensor);
  };
  partition->delegate_ = params.delegate;
  partition->inputs_ = host::ToVector(params.inputs);
  partition->listed_outputs_ = host::ToVector(params.outputs);
  std::ranges::copy_if(partition->listed_outputs_, std::back_inserter(partition->outputs_),
                       is_written);
  std::ranges::copy_if(params.nodes->items(), std::back_inserter(partition->nodes_),
                       [&](int node) { return is_written(subgraph.nodes[node].outputs[0]); });

  ASSIGN_OR_RETURN(
      partition->host_kernels_,
      host::HostKernels::Capture(context, WithConstantProducers(*shared, partition->nodes_),
                                 partition->outputs_));
  partition->runner_ = std::make_unique<StageRunner>(
      NodeSet{subgraph, shared->constant_producers, partition->nodes_, partition->outputs_},
      session->capabilities(), *session->engine());
  return partition;
}

Partition::~Partition() = default;

// In a forked child, the lock may be held by a thread that is not there.
std::unique_lock<std::mutex> Partition::Lock() {
  return ForkedAfterUse() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex_);
}

void Partition::Close() {
  const std::unique_lock lock = Lock();
  // If the host undoes delegation, another delegate must be able to take these.
  for (const int tensor : listed_outputs_) {
    if (context_.tensors != nullptr &&
        context_.tensors[tensor].buffer_handle == host::kNoBufferHandle)
      context_.tensors[tensor].delegate = nullptr;
  }
  host_kernels_.reset();
  if (ForkedAfterUse()) std::ignore = runner_.release();
  runner_.reset();
}

absl::Status Partition::GiveUp(const absl::Status& cause) {
  if (!session_->options().fall_back) return cause;
  fallback_cause_ = cause;
  // The rest come from the shapes, and other shapes may fit.
  device_failed_ = !absl::IsInvalidArgument(cause) && !absl::IsUnimplemented(cause) &&
                   !absl::IsResourceExhausted(cause);
  if (!std::exchange(warned_, true))
    session_->logger().Log(LogLevel::kWarning, "a partition of ", nodes_.size(),
                           " nodes runs on the CPU: ", cause.message());
  fallback_shapes_ = ShapesOf(context_, inputs_);
  return absl::OkStatus();
}

absl::Status Partition::PrepareOnDevice() {
  RETURN_IF_ERROR(session_->Usable());
  if (dynamic_) return absl::OkStatus();
  HostSurroundings surroundings(context_, /*running=*/false, /*handles=*/nullptr, delegate_);
  ASSIGN_OR_RETURN(const std::vector<Stage::Port>* outputs, runner_->Prepare(surroundings));
  dynamic_ = outputs == nullptr;
  if (dynamic_) {
    for (const int tensor : outputs_) host::MakeDynamic(context_.tensors[tensor]);
    return absl::OkStatus();
  }
  for (const Stage::Port& port : *outputs)
    RETURN_IF_ERROR(host::Resize(context_, port.tensor, port.shape));
  return absl::OkStatus();
}

absl::Status Partition::Prepare() {
  const std::unique_lock lock = Lock();
  if (!fallback_cause_.ok() && !device_failed_ && fallback_shapes_ != ShapesOf(context_, inputs_))
    fallback_cause_ = absl::OkStatus();
  if (fallback_cause_.ok()) {
    absl::Status status = Catching([&] { return PrepareOnDevice(); });
    if (status.ok()) return status;
    RETURN_IF_ERROR(GiveUp(status));
  }
  return WithContext(fallback_cause_.message(), host_kernels_->Prepare());
}

absl::Status Partition::ForEachHandle(const std::vector<int>& tensors,
                                      absl::FunctionRef<absl::Status(host::Tensor&)> visit) const {
  for (const int tensor : tensors) {
    if (HasHandle(context_.tensors[tensor], delegate_))
      RETURN_IF_ERROR(visit(context_.tensors[tensor]));
  }
  return absl::OkStatus();
}

absl::Status Partition::ThroughHostMemory(absl::FunctionRef<absl::Status()> run) const {
  RETURN_IF_ERROR(ForEachHandle(
      inputs_, [&](host::Tensor& tensor) { return session_->handles().Download(tensor); }));
  RETURN_IF_ERROR(run());
  return ForEachHandle(outputs_, [&](host::Tensor& tensor) {
    tensor.data_is_stale = false;
    return session_->handles().Upload(tensor);
  });
}

absl::Status Partition::InvokeOnDevice() {
  RETURN_IF_ERROR(session_->Usable());
  // Values that decide shapes, and types that are converted, pass through the host.
  if (dynamic_ || session_->options().auto_cast) {
    HostSurroundings surroundings(context_, /*running=*/true, /*handles=*/nullptr, delegate_);
    return ThroughHostMemory([&] { return runner_->Run(surroundings); });
  }
  HostSurroundings surroundings(context_, /*running=*/true, &session_->handles(), delegate_);
  RETURN_IF_ERROR(runner_->Run(surroundings));
  return ForEachHandle(outputs_, [](host::Tensor& tensor) {
    tensor.data_is_stale = true;
    return absl::OkStatus();
  });
}

absl::Status Partition::Invoke() {
  const std::unique_lock lock = Lock();
  const auto find = [&](host::Tensor& tensor) { return session_->handles().Find(tensor).status(); };
  RETURN_IF_ERROR(ForEachHandle(inputs_, find));
  RETURN_IF_ERROR(ForEachHandle(outputs_, find));
  // With dynamic outputs, other values may fit where the last did not.
  if (dynamic_ && !device_failed_) fallback_cause_ = absl::OkStatus();
  if (fallback_cause_.ok()) {
    absl::Status status = Catching([&] { return InvokeOnDevice(); });
    if (status.ok() || HasCause(status, Cause::kBadValue)) return status;
    RETURN_IF_ERROR(GiveUp(status));
  }
  return WithContext(fallback_cause_.message(),
                     ThroughHostMemory([&] { return host_kernels_->Invoke(); }));
}

absl::StatusOr<PartitionReport> Partition::Report(const ReportDetail& detail) {
  const std::unique_lock lock = Lock();
  PartitionReport report{.fallback_cause = std::string(fallback_cause_.message())};
  if (runner_ == nullptr) return report;
  report.plans_made = runner_->plans_made();
  if (fallback_cause_.ok() && session_->Usable().ok()) {
    ASSIGN_OR_RETURN(report.stages, runner_->Report(detail));
  }
  return report;
}

}  // namespace litegpu
