#include "delegate/delegate.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/base/catching.h"
#include "common/base/driver_use.h"
#include "common/base/interrupt.h"
#include "delegate/claiming.h"
#include "delegate/host/missing_ops.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/subgraph_reader.h"
#include "delegate/ops/variables.h"
#include "delegate/partition/partitioner.h"
#include "delegate/partition/variable_survey.h"

namespace litegpu {

namespace {

host::Status ToHost(host::Context& context, const absl::Status& status) {
  if (status.ok()) return host::kOk;
  context.report_error(&context, "litegpu: %.*s", static_cast<int>(status.message().size()),
                       status.message().data());
  return host::kError;
}

template <bool kUpload>
host::Status CopyHandle(host::Context* context, host::Delegate* handle, int, host::Tensor* tensor) {
  const ExitGuard guard;
  return ToHost(*context, Catching([&]() -> absl::Status {
    RETURN_IF_ERROR(BeginDriverUse());
    return Delegate::From(handle).session().handles().Copy(*tensor, kUpload);
  }));
}

}  // namespace

// What the host's calls of `init` need while it replaces nodes. Those calls get
// no argument of ours but the delegate, which other threads may be using.
struct Delegate::Replacement {
  static inline thread_local Replacement* current = nullptr;

  std::shared_ptr<const Subgraph> subgraph;
  Claim& claim;
  std::set<int> offered = {};
  std::vector<int> partition_of_node = std::vector<int>(subgraph->nodes.size(), -1);
  Placement placement = {};

  absl::StatusOr<std::shared_ptr<DelegateKernel>> MakeKernel(Delegate& delegate,
                                                             host::Context& context,
                                                             const host::DelegateParams& params) {
    DelegateKernel::Setup setup{
        MakePartition(subgraph, params.nodes->items(), params.outputs->items())};
    const std::vector<int>& nodes = setup.partition.nodes;
    const bool claimed = claim.reasons[params.nodes->items().back()].empty();
    setup.decision = claimed && !nodes.empty() ? claim.decisions[nodes.back()] : Decision{false};
    for (auto& [partition, runner] : claim.planned) {
      if (partition == setup.partition) setup.runner = std::move(runner);
    }
    std::ranges::copy_if(
        setup.partition.outputs, std::back_inserter(setup.offered_outputs), [&](int tensor) {
          return offered.contains(tensor) && subgraph->tensors[tensor].dynamic_shape;
        });
    auto kernel =
        std::make_shared<DelegateKernel>(delegate.session_, context, params, std::move(setup));
    // To the user, the others are the host's nodes.
    if (!claimed) return kernel;
    for (const int node : params.nodes->items())
      partition_of_node[node] = static_cast<int>(placement.partitions.size());
    placement.partitions.push_back(kernel);
    return kernel;
  }
};

// The `user_data` of one of our nodes.
struct Delegate::NodeState {
  static host::Registration Registration() {
    return {.init = Init,
            .free = Free,
            .prepare = Call<&DelegateKernel::Prepare>,
            .invoke = Call<&DelegateKernel::Invoke>,
            .builtin_code = host::kDelegateCode,
            .custom_name = "litegpu",
            .version = 1};
  }

  // `init` cannot fail, so an error waits here for `prepare`.
  static void* Init(host::Context* context, const char* buffer, size_t) {
    const auto& params = *reinterpret_cast<const host::DelegateParams*>(buffer);
    Delegate& delegate = From(params.delegate);
    return new (std::nothrow) NodeState{
        delegate.shared_from_this(),
        Catching([&] { return Replacement::current->MakeKernel(delegate, *context, params); })};
  }

  // For an op that the host lacks and XNNPACK runs, far faster than the reference. We cannot tell
  // whether XNNPACK will come, so the node stays the host's, and gets a kernel in case it does not.
  static void Lend(Delegate& delegate, host::Context& context, int index) {
    const auto [node, registration] = host::NodeAt(context, index);
    const host::OwnedArray nodes = host::MakeArray({&index, 1});
    const host::DelegateParams params = {delegate.handle(), nodes.get(), node->inputs,
                                         node->outputs};
    node->user_data = Init(&context, reinterpret_cast<const char*>(&params), 0);
    const host::Registration ours = Registration();
    registration->free = ours.free;
    registration->prepare = ours.prepare;
    registration->invoke = ours.invoke;
  }

  static void Free(host::Context*, void* data) {
    const ExitGuard guard;
    const std::unique_ptr<NodeState> state(static_cast<NodeState*>(data));
    if (state != nullptr && state->kernel.ok()) (*state->kernel)->Close();
  }

  template <absl::Status (DelegateKernel::*kStep)()>
  static host::Status Call(host::Context* context, host::Node* node) try {
    const ExitGuard guard;
    const auto* state = static_cast<NodeState*>(node->user_data);
    if (state == nullptr) throw std::bad_alloc();
    if (!state->kernel.ok()) return ToHost(*context, state->kernel.status());
    const CancelScope call(state->delegate->session_->cancellations());
    return ToHost(*context, (state->kernel->get()->*kStep)());
  } catch (...) {
    return ToHost(*context, CaughtException());
  }

  std::shared_ptr<Delegate> delegate;
  absl::StatusOr<std::shared_ptr<DelegateKernel>> kernel;
};

Delegate::Delegate(std::shared_ptr<Session> session) : session_(std::move(session)) {
  handle_.data = this;
  // Shapes are then never propagated for us, and we infer them ourselves.
  handle_.flags = host::kAllowDynamicTensors;
  handle_.prepare = [](host::Context* context, host::Delegate* handle) {
    const ExitGuard guard;
    return ToHost(*context, Catching([&] { return From(handle).PrepareSubgraph(*context); }));
  };
  handle_.copy_from_buffer_handle = CopyHandle</*kUpload=*/false>;
  handle_.copy_to_buffer_handle = CopyHandle</*kUpload=*/true>;
  handle_.free_buffer_handle = [](host::Context*, host::Delegate* handle, int* buffer) {
    const ExitGuard guard;
    if (!DriversAreGone()) From(handle).session().handles().Free(*buffer);
    *buffer = host::kNoBufferHandle;
  };
}

host::Delegate* Delegate::Create(std::shared_ptr<Session> session) {
  return std::make_shared<Delegate>(std::move(session))->Hold();
}

host::Delegate* Delegate::Hold() {
  const std::unique_lock lock = LockUnlessForked(mutex_);
  holds_.push_back(shared_from_this());
  return &handle_;
}

void Delegate::Release() {
  const ExitGuard guard;
  const std::shared_ptr<Delegate> last = shared_from_this();
  const std::unique_lock lock = LockUnlessForked(mutex_);
  if (!holds_.empty()) holds_.pop_back();
}

absl::Status Delegate::PrepareSubgraph(host::Context& context) {
  const absl::StatusOr<Engine*> engine = session_->engines()->Current();
  if (!engine.ok()) {
    if (!session_->options().fall_back) return engine.status();
    // A missing device was reported when the delegate was created, and a failed one as it failed.
    if (DriversAreGone() && session_->engines()->had_engine())
      session_->logger().Log(LogLevel::kWarning,
                             "the model runs on the CPU: ", engine.status().message());
  }
  if (TakeSkipped(context)) {
    Remember({});
    return absl::OkStatus();
  }

  const CancelScope call(session_->cancellations());
  ASSIGN_OR_RETURN(host::ReadResult read, host::ReadSubgraph(context));
  const auto shared = std::make_shared<Subgraph>(std::move(read.subgraph));
  const Subgraph& subgraph = *shared;
  if (const std::optional<int> weights = host::UnloadedWeights(context, subgraph)) {
    session_->logger().Log(
        LogLevel::kError, TensorLabel(subgraph, *weights),
        " has no data; LiteRT loads external weights only if the CPU is among "
        "the accelerators, so pass HardwareAccelerator.GPU | HardwareAccelerator.CPU");
  }
  const auto may_need_us = [](const Node& node) {
    return node.host_lacks || IsControlFlow(node) || IsVariableOp(node) || node.Is(kUpdateKvCache);
  };
  if (!engine.ok() && std::ranges::none_of(subgraph.nodes, may_need_us) &&
      !session_->model_buffers().Serves(context))
    return absl::OkStatus();
  RETURN_IF_ERROR(AdoptVariables(*session_, context, *shared));
  ASSIGN_OR_RETURN(Claim claim, ClaimNodes(*session_, context, shared, /*may_plan=*/true));
  for (const host::ReadResult::Body& body : read.bodies) {
    // The host's StableHLO kernels read their function's node, so it must stay.
    const Node& caller = subgraph.nodes[body.caller];
    const bool runs_subgraphs = IsControlFlow(caller) || caller.Is(builtin::kStablehloComposite);
    const std::unique_lock lock = LockUnlessForked(mutex_);
    if (claim.reasons[body.caller].empty() || claim.small_loops.contains(body.caller) ||
        !runs_subgraphs)
      skipped_.emplace(host::FirstSubgraph(context), body.context);
  }

  Replacement replacement{shared, claim};
  RETURN_IF_ERROR(Replace(context, replacement));
  AnchorVariables(context, subgraph);
  RETURN_IF_ERROR(host::ListMissingOpsOnFailure(context, claim.reasons));

  if (OnlyStartsVariables(context, subgraph, claim)) {
    Remember({});
    return absl::OkStatus();
  }

  const Logger& logger = session_->logger();
  logger.Log(LogLevel::kInfo, claim.nodes.size(), " of ", subgraph.order.size(),
             " nodes run on the ", engine.ok() ? "device" : "reference", ", in ",
             replacement.placement.partitions.size(), " partitions");
  for (const int node : subgraph.order) {
    if (!claim.reasons[node].empty())
      logger.Log(LogLevel::kDebug, NodeLabel(subgraph, node),
                 " stays on the CPU: ", claim.reasons[node]);
    replacement.placement.nodes.push_back(
        {node, subgraph.nodes[node].op, replacement.partition_of_node[node], claim.reasons[node]});
  }
  Remember(std::move(replacement.placement));
  return absl::OkStatus();
}

absl::Status Delegate::Replace(host::Context& context, Replacement& replacement) {
  const Subgraph& subgraph = *replacement.subgraph;
  const Claim& claim = replacement.claim;
  std::vector<int> writers;
  if (claim.outputs_are_buffers) {
    writers = WritersOfPossibleState(subgraph, claim);
    std::set<int> ours(claim.nodes.begin(), claim.nodes.end());
    ours.insert(writers.begin(), writers.end());
    replacement.offered = TensorsToOffer(subgraph, ours);
  }
  Replacement::current = &replacement;
  const absl::Cleanup forget = [] { Replacement::current = nullptr; };
  // In two steps, so that the host puts no writer in a partition for the device.
  for (const std::vector<int>& nodes : {claim.nodes, writers}) {
    if (!nodes.empty() &&
        context.replace_nodes(&context, NodeState::Registration(), host::MakeArray(nodes).get(),
                              &handle_) != host::kOk)
      return absl::InternalError("the host refused the partitions");
  }
  const bool has_device = session_->engines()->Current().ok();
  for (const int tensor : replacement.offered) {
    const TensorInfo& info = subgraph.tensors[tensor];
    // Bfloat16 is converted on the CPU.
    const bool resident = has_device && !info.dynamic_shape && info.type != DataType::kBfloat16;
    using enum ModelBuffers::Creates;
    if (info.constant == nullptr && info.flaw.empty())
      RETURN_IF_ERROR(
          session_->model_buffers().Offer(context, tensor, resident ? kResident : kCpuMemory));
  }
  for (const int node : subgraph.order) {
    if (session_->options().fall_back && !claim.reasons[node].empty() &&
        OnlyXnnpackRuns(subgraph.nodes[node]) &&
        DryRun(subgraph, node, session_->reference_capabilities()).ok())
      NodeState::Lend(*this, context, node);
  }
  return absl::OkStatus();
}

bool Delegate::TakeSkipped(host::Context& context) {
  const host::Context* const interpreter = host::FirstSubgraph(context);
  const std::unique_lock lock = LockUnlessForked(mutex_);
  // The host need not show every body, and a new interpreter may have an old one's addresses.
  if (&context == interpreter)
    std::erase_if(skipped_, [&](const auto& body) { return body.first == interpreter; });
  return skipped_.erase({interpreter, &context}) > 0;
}

void Delegate::Remember(Placement placement) {
  // A subgraph with no partition does not tell us when its interpreter goes.
  constexpr ptrdiff_t kMostUnused = 256;
  const auto unused = [](const Placement& one) {
    return std::ranges::all_of(one.partitions, &std::weak_ptr<DelegateKernel>::expired);
  };
  const std::unique_lock lock = LockUnlessForked(mutex_);
  std::erase_if(placements_,
                [&](const Placement& one) { return !one.partitions.empty() && unused(one); });
  if (std::ranges::count_if(placements_, unused) >= kMostUnused)
    placements_.erase(std::ranges::find_if(placements_, unused));
  placements_.push_back(std::move(placement));
}

std::vector<Placement> Delegate::placements() {
  if (ForkedAfterUse()) return {};
  const std::lock_guard lock(mutex_);
  return {placements_.begin(), placements_.end()};
}

}  // namespace litegpu
