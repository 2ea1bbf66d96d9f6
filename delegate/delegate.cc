#include "delegate/delegate.h"

#include <algorithm>
#include <utility>

#include "common/base/catching.h"
#include "common/base/interrupt.h"
#include "core/devices.h"
#include "delegate/claiming.h"
#include "delegate/host/kernel_calls.h"
#include "delegate/host/node_table.h"
#include "delegate/host/subgraph_facts.h"
#include "delegate/host/subgraph_reader.h"
#include "delegate/partition/early_plans.h"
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

template <absl::Status (BufferHandles::*kCopy)(const host::Tensor&)>
host::Status CopyHandle(host::Context* context, host::Delegate* handle, int, host::Tensor* tensor) {
  return ToHost(*context, Catching([&]() -> absl::Status {
    RETURN_IF_ERROR(BeginDriverUse());
    return (Delegate::From(handle).session().handles().*kCopy)(*tensor);
  }));
}

}  // namespace

// What the host's calls of `init` need while it replaces nodes. Those calls get
// no argument of ours but the delegate, which other threads may be using.
struct Delegate::Replacement {
  static inline thread_local Replacement* current = nullptr;

  std::shared_ptr<const SharedSubgraph> shared;
  const Claim& claim;
  EarlyPlans& early_plans;
  std::vector<int> partition_of_node;
  Placement placement = {};
};

struct Delegate::Kernel {
  static host::Registration Registration() {
    constexpr int kDelegateCode = 51;
    return {.init = Init,
            .free = Free,
            .prepare = Call<&Partition::Prepare>,
            .invoke = Call<&Partition::Invoke>,
            .builtin_code = kDelegateCode,
            .custom_name = "litegpu",
            .version = 1};
  }

  // `init` cannot fail, so an error waits in the kernel for `prepare`.
  static void* Init(host::Context* context, const char* buffer, size_t) {
    const auto& params = *reinterpret_cast<const host::DelegateParams*>(buffer);
    Delegate& delegate = From(params.delegate);
    return new (std::nothrow) Kernel{
        delegate.shared_from_this(), Catching([&]() -> absl::StatusOr<std::shared_ptr<Partition>> {
          Replacement& replacement = *Replacement::current;
          const Piece piece =
              Piece::Of(replacement.shared, params.nodes->items(), params.outputs->items());
          auto partition = std::make_shared<Partition>(
              delegate.session_, replacement.early_plans.RunnerFor(piece),
              replacement.claim.grounds[params.nodes->items().back()], *context, params);
          RETURN_IF_ERROR(partition->CaptureHostKernels(piece));
          for (const int node : params.nodes->items())
            replacement.partition_of_node[node] =
                static_cast<int>(replacement.placement.partitions.size());
          replacement.placement.partitions.push_back(partition);
          return partition;
        })};
  }

  // For an op that the host lacks and XNNPACK runs, far faster than the reference. We cannot tell
  // whether XNNPACK will come, so the node stays the host's, and gets a kernel in case it does not.
  static absl::Status Lend(Delegate& delegate, host::Context& context,
                           const std::shared_ptr<const SharedSubgraph>& shared, int index) {
    host::Node* node = nullptr;
    host::Registration* registration = nullptr;
    if (context.get_node(&context, index, &node, &registration) != host::kOk)
      return absl::InternalError("the host does not show a node");
    const Piece piece = Piece::Of(shared, {&index, 1}, node->outputs->items());
    auto partition = std::make_shared<Partition>(
        delegate.session_, std::make_unique<StageRunner>(piece, *delegate.session_),
        Grounds{.on_the_cpu = true}, context,
        host::DelegateParams{.delegate = delegate.handle(), .inputs = node->inputs});
    RETURN_IF_ERROR(partition->CaptureHostKernels(piece));
    node->user_data = new Kernel{delegate.shared_from_this(), std::move(partition)};
    const host::Registration ours = Registration();
    registration->free = ours.free;
    registration->prepare = ours.prepare;
    registration->invoke = ours.invoke;
    return absl::OkStatus();
  }

  static void Free(host::Context*, void* data) {
    const std::unique_ptr<Kernel> kernel(static_cast<Kernel*>(data));
    if (kernel != nullptr && kernel->partition.ok()) (*kernel->partition)->Close();
  }

  template <absl::Status (Partition::*kStep)()>
  static host::Status Call(host::Context* context, host::Node* node) {
    const auto* kernel = static_cast<Kernel*>(node->user_data);
    return ToHost(*context, Catching([&] {
      if (kernel == nullptr) return absl::ResourceExhaustedError("the host ran out of memory");
      return kernel->partition.ok() ? (kernel->partition->get()->*kStep)()
                                    : kernel->partition.status();
    }));
  }

  std::shared_ptr<Delegate> delegate;
  absl::StatusOr<std::shared_ptr<Partition>> partition;
};

Delegate::Delegate(std::shared_ptr<Session> session) : session_(std::move(session)) {
  handle_.data = this;
  // Shapes are then never propagated for us, and we infer them ourselves.
  handle_.flags = host::kAllowDynamicTensors;
  handle_.prepare = [](host::Context* context, host::Delegate* handle) {
    return ToHost(*context, Catching([&] { return From(handle).PrepareSubgraph(*context); }));
  };
  handle_.copy_from_buffer_handle = CopyHandle<&BufferHandles::Download>;
  handle_.copy_to_buffer_handle = CopyHandle<&BufferHandles::Upload>;
  handle_.free_buffer_handle = [](host::Context*, host::Delegate* handle, int* buffer) {
    if (!ForkedAfterUse()) From(handle).session().handles().Free(*buffer);
    *buffer = host::kNoBufferHandle;
  };
}

host::Delegate* Delegate::Create(std::shared_ptr<Session> session) {
  const auto delegate = std::make_shared<Delegate>(std::move(session));
  delegate->self_ = delegate;
  return &delegate->handle_;
}

absl::Status Delegate::PrepareSubgraph(host::Context& context) {
  const absl::StatusOr<Engine*> engine = session_->engines().Current();
  if (!engine.ok()) {
    if (!session_->options().fall_back) return engine.status();
    // A missing device was reported when the delegate was created, and a failed one as it failed.
    if (ForkedAfterUse() && session_->engines().had_engine())
      session_->logger().Log(LogLevel::kWarning,
                             "the model runs on the CPU: ", engine.status().message());
  }
  if (TakeSkipped(context)) {
    Remember({});
    return absl::OkStatus();
  }
  if (!engine.ok() && !host::MayUseVariables(context) && !host::LacksAnyKernel(context))
    return absl::OkStatus();

  // One Ctrl-C then ends all that is measured and planned ahead for this subgraph.
  const InterruptWatch interrupt;
  ASSIGN_OR_RETURN(host::ReadResult read, host::ReadSubgraph(context));
  const auto shared =
      std::make_shared<SharedSubgraph>(SharedSubgraph::Of(context, std::move(read.subgraph)));
  const Subgraph& subgraph = shared->subgraph;
  PartitionRequest request = RequestFor(*session_, engine, context, *shared);
  RETURN_IF_ERROR(AdoptVariables(*session_, context, *shared, request.capabilities,
                                 [&](host::Context& other, const SharedSubgraph& bound) {
                                   return ClaimNodes(RequestFor(*session_, engine, other, bound));
                                 }));
  EarlyPlans early_plans(*session_, shared, context);
  if (engine.ok() && early_plans.Wanted())
    request.plan = [&](const PartitionPreview& partition) { return early_plans.Try(partition); };
  ASSIGN_OR_RETURN(const Claim claim, ClaimNodes(request));
  for (const host::ReadResult::Body& body : read.bodies) {
    // The host's StableHLO kernels read their function's node, so it must stay.
    const Node& caller = subgraph.nodes[body.caller];
    const bool runs_subgraphs = IsControlFlow(caller) || caller.Is(builtin::kStablehloComposite);
    const std::unique_lock lock = LockUnlessForked(mutex_);
    if (claim.reasons[body.caller].empty() || claim.small_loops.contains(body.caller) ||
        !runs_subgraphs)
      skipped_.emplace(host::FirstSubgraph(context), body.context);
  }

  Replacement replacement{shared, claim, early_plans, std::vector<int>(subgraph.nodes.size(), -1)};
  Replacement::current = &replacement;
  const bool replaced =
      claim.nodes.empty() ||
      context.replace_nodes(&context, Kernel::Registration(), host::MakeArray(claim.nodes).get(),
                            &handle_) == host::kOk;
  Replacement::current = nullptr;
  if (!replaced) return absl::InternalError("the host refused the partitions");
  RETURN_IF_ERROR(OfferBuffers(*session_, context, *shared, claim));
  for (const int node : subgraph.plan) {
    if (session_->options().fall_back && !claim.reasons[node].empty() &&
        subgraph.nodes[node].host_lacks && host::XnnpackRuns(subgraph.nodes[node].op) &&
        DryRun(*shared, node, OfTheReference(*session_)).ok())
      RETURN_IF_ERROR(Kernel::Lend(*this, context, shared, node));
  }

  if (OnlyStartsVariables(context, subgraph, claim)) {
    Remember({});
    return absl::OkStatus();
  }

  const Logger& logger = session_->logger();
  logger.Log(LogLevel::kInfo, claim.nodes.size(), " of ", subgraph.plan.size(),
             " nodes run on the ", engine.ok() ? "device" : "reference", ", in ",
             replacement.placement.partitions.size(), " partitions");
  for (const int node : subgraph.plan) {
    if (!claim.reasons[node].empty())
      logger.Log(LogLevel::kDebug, NodeLabel(subgraph, node),
                 " stays on the CPU: ", claim.reasons[node]);
    replacement.placement.nodes.push_back(
        {node, subgraph.nodes[node].op, replacement.partition_of_node[node], claim.reasons[node]});
  }
  Remember(std::move(replacement.placement));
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
    return std::ranges::all_of(one.partitions, &std::weak_ptr<Partition>::expired);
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
