#include "delegate/partition/partitioner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "delegate/host/subgraph_facts.h"
#include "delegate/partition/host_bindings.h"
#include "delegate/partition/oversized.h"

namespace litegpu {

namespace {

class Partitioner {
 public:
  Partitioner(const Session& session, host::Context& context,
              std::shared_ptr<const Subgraph> subgraph)
      : session_(session), context_(context), shared_(std::move(subgraph)) {}

  absl::StatusOr<Claim> Run(bool may_plan) && {
    LeaveUnsupported();
    if (engine_ == nullptr) RETURN_IF_ERROR(LeaveAllThatTheHostRuns());
    claim_.outputs_are_buffers = session_.model_buffers().Serves(context_) && !caller_;
    if (claim_.outputs_are_buffers) RETURN_IF_ERROR(LeaveDynamicOutputsThatOthersRead());
    LeaveListsThatTheCpuUses();
    if (engine_ != nullptr && !session_.options().place_all) {
      LeaveUnprofitableLoops();
      // A whole signature with no control flow need not pay.
      if (caller_ || Claimed().size() < subgraph_.order.size() || HasControlFlow())
        RETURN_IF_ERROR(LeaveUnprofitable());
    }
    LeaveConstantsThatTheCpuReads();
    // Other subgraphs are loop bodies, which get their shapes from their callers, and signatures
    // that may never be called.
    if (may_plan && engine_ != nullptr && session_.options().fall_back &&
        !subgraph_.AnyDynamic(subgraph_.inputs) && host::FirstSubgraph(context_) == &context_) {
      RETURN_IF_ERROR(LeaveWhatCannotBePlanned());
      LeaveConstantsThatTheCpuReads();
    }
    claim_.nodes = Claimed();
    return std::move(claim_);
  }

 private:
  // What the host would make of the claimed nodes.
  absl::StatusOr<std::vector<Partition>> Preview() const {
    ASSIGN_OR_RETURN(const std::span<const host::DelegateParams> listed,
                     host::Preview(context_, Claimed()));
    std::vector<Partition> partitions;
    for (const host::DelegateParams& one : listed)
      partitions.push_back(MakePartition(shared_, one.nodes->items(), one.outputs->items()));
    return partitions;
  }

  bool IsFolded(int node) const {
    const std::vector<int>& outputs = subgraph_.nodes[node].outputs;
    return outputs.size() == 1 && outputs[0] >= 0 &&
           subgraph_.tensors[outputs[0]].constant_producer == node;
  }

  void LeaveUnsupported() {
    const Capabilities capabilities = session_.capabilities();
    Capabilities strict = capabilities;
    strict.limits_all_tensors = true;
    std::vector<int> oversized;
    for (const int node : subgraph_.order) {
      absl::StatusOr<Work> estimate = DryRun(subgraph_, node, strict);
      if (!estimate.ok() && !OnlyTheReferenceRuns(node)) {
        reasons_[node] = std::string(estimate.status().message());
        estimate = DryRun(subgraph_, node, capabilities);
        if (estimate.ok()) oversized.push_back(node);
      }
      if (estimate.ok()) estimates_[node] = *estimate;
    }
    for (const int node : FreedByFusion(shared_, oversized, capabilities)) reasons_[node].clear();
  }

  bool OnlyTheReferenceRuns(int node) const {
    return session_.options().fall_back && NeedsUs(node) &&
           DryRun(subgraph_, node, session_.reference_capabilities()).ok();
  }

  // The bodies of any other node are delegated by themselves.
  bool NeedsUs(int node) const {
    const Node& described = subgraph_.nodes[node];
    return (described.host_lacks && !OnlyXnnpackRuns(described)) ||
           VariableBytes(subgraph_, node) || !ListsOf(subgraph_, node).empty();
  }

  absl::Status LeaveAllThatTheHostRuns() {
    const std::string no_device = "there is no device";
    std::ranges::fill(claim_.decisions, Decision{false, no_device});
    const std::vector<std::string> before = reasons_;
    for (const int node : subgraph_.order) {
      if (!NeedsUs(node)) reasons_[node] = no_device;
    }
    // A list cannot leave its partition, which then takes the host's nodes too, and calls their
    // kernels.
    ASSIGN_OR_RETURN(const std::vector<Partition> partitions, Preview());
    for (const Partition& partition : partitions) {
      if (std::ranges::any_of(partition.outputs,
                              [&](int one) { return subgraph_.tensors[one].list; }))
        reasons_ = before;
    }
    return absl::OkStatus();
  }

  std::vector<int> Claimed() const {
    std::vector<int> nodes;
    std::ranges::copy_if(subgraph_.order, std::back_inserter(nodes),
                         [&](int node) { return reasons_[node].empty(); });
    return nodes;
  }

  double CopiedBytes(const Partition& partition) const {
    int64_t copied = 0;
    int64_t assigned = 0;
    for (const auto* tensors : {&partition.inputs, &partition.outputs}) {
      for (const int tensor : *tensors) {
        const TensorInfo& info = subgraph_.tensors[tensor];
        const int64_t bytes = ByteCount(info.type, ElementCount(info.shape));
        if (!info.is_variable) copied += bytes;
        if (info.is_variable && tensors == &partition.outputs) assigned += bytes;
      }
    }
    return static_cast<double>(copied + (assigned <= kMostMirroredBytes ? assigned : 0));
  }

  bool HasControlFlow() const {
    return std::ranges::any_of(subgraph_.order,
                               [&](int node) { return IsControlFlow(subgraph_.nodes[node]); });
  }

  // The host's lists are not ours, so all the nodes that a list passes through are on one side.
  void LeaveListsThatTheCpuUses() {
    std::set<int> theirs(subgraph_.inputs.begin(), subgraph_.inputs.end());
    theirs.insert(subgraph_.outputs.begin(), subgraph_.outputs.end());
    for (size_t known = SIZE_MAX; std::exchange(known, theirs.size()) != theirs.size();) {
      for (const int node : subgraph_.order) {
        const std::vector<int> lists = ListsOf(subgraph_, node);
        if (reasons_[node].empty() &&
            std::ranges::any_of(lists, [&](int list) { return theirs.contains(list); }))
          reasons_[node] = "it shares a list with a node on the CPU";
        if (!reasons_[node].empty()) theirs.insert(lists.begin(), lists.end());
      }
    }
  }

  // The host prepares a tensor's readers again only if it allocates that tensor itself. So the
  // readers of a buffer outside its partition would miss a change of its size.
  absl::Status LeaveDynamicOutputsThatOthersRead() {
    for (size_t claimed = 0; std::exchange(claimed, Claimed().size()) != claimed;) {
      ASSIGN_OR_RETURN(const std::vector<Partition> partitions, Preview());
      for (const Partition& partition : partitions) {
        const std::vector<bool> read_later = ReadLater(partition);
        const auto is_exposed = [&](int tensor) {
          return std::ranges::binary_search(subgraph_.outputs, tensor) && read_later[tensor] &&
                 subgraph_.tensors[tensor].dynamic_shape;
        };
        for (const int node : partition.nodes) {
          if (!IsBeyondTheHost(subgraph_, node) &&
              std::ranges::any_of(subgraph_.nodes[node].outputs, is_exposed))
            reasons_[node] =
                "it gives an output of dynamic shape that is read outside its partition";
        }
      }
    }
    return absl::OkStatus();
  }

  // Its neighbours must not pay for a loop that loses more than it costs to go round it.
  void LeaveUnprofitableLoops() {
    for (const int index : Claimed()) {
      const Node& node = subgraph_.nodes[index];
      if (!node.Is(builtin::kWhile) || IsBeyondTheHost(subgraph_, index) ||
          subgraph_.AnyDynamic(node.inputs))
        continue;
      Work work = estimates_[index];
      work.round_trips -= 1;
      const Decision decision = Weigh(work, *engine_);
      if (decision.profitable) continue;
      reasons_[index] = absl::StrCat("over all its trips, it is ", decision.reason);
      claim_.small_loops.insert(index);
    }
  }

  absl::Status LeaveUnprofitable() {
    ASSIGN_OR_RETURN(const std::vector<Partition> partitions, Preview());
    for (const Partition& partition : partitions) {
      if (!HostCanRun(partition)) continue;
      Work work{.round_trips = 1, .copied_bytes = CopiedBytes(partition)};
      for (const int node : partition.nodes) work += estimates_[node];
      const Decision decision = Weigh(work, *engine_);
      const std::string reason = absl::StrCat(Occasion(), "its partition is ", decision.reason);
      if (decision.profitable) {
        Take(partition, {true, reason});
      } else if (HasDynamicShapes(partition)) {
        Take(partition, {true, "its sizes are open, so it is judged once they are known", true});
      } else {
        Leave(partition, reason);
      }
    }
    return absl::OkStatus();
  }

  // The host hands a loop's partitions over anew in every iteration, so each must pay.
  std::string Occasion() const {
    if (!caller_) return "";
    const bool loops = caller_->number == builtin::kWhile.number;
    return absl::StrCat(loops ? "at each trip of its " : "at each call by its ", caller_->name,
                        ", ");
  }

  bool HasDynamicShapes(const Partition& partition) const {
    return subgraph_.AnyDynamic(partition.inputs) || subgraph_.AnyDynamic(partition.outputs);
  }

  absl::Status LeaveWhatCannotBePlanned() {
    ASSIGN_OR_RETURN(const std::vector<Partition> partitions, Preview());
    for (const Partition& partition : partitions) {
      if (!HostCanRun(partition) || subgraph_.AnyDynamic(partition.inputs) ||
          OnlyMovesVariables(partition))
        continue;
      auto runner =
          std::make_unique<PartitionRunner>(WithRowUpdates(partition), session_.engines());
      HostBindings bindings(context_, partition, {});
      RETURN_IF_ERROR(bindings.Collect(Phase::kPreparing));
      const absl::Status status = runner->Prepare(bindings.io()).status();
      // A process that goes on after a cancellation plans the rest when it is needed.
      if (HasCause(status, Cause::kInterrupted)) break;
      if (status.ok()) claim_.planned.emplace_back(partition, std::move(runner));
      // Shapes that do not fit their ops are placeholders after all.
      if (status.ok() || absl::IsInvalidArgument(status)) continue;
      session_.WarnOfFallback(partition.nodes.size(), status);
      Leave(partition, absl::StrCat("its partition cannot be planned: ", status.message()));
    }
    return absl::OkStatus();
  }

  // The reference is slow, and so is moving a large variable.
  bool HostCanRun(const Partition& partition) const {
    return std::ranges::none_of(partition.nodes, [&](int node) {
      return HostLacksAnyOf(subgraph_.nodes[node]) ||
             VariableBytes(subgraph_, node).value_or(0) > kMostMirroredBytes;
    });
  }

  void Take(const Partition& partition, const Decision& decision) {
    for (const int node : partition.nodes) claim_.decisions[node] = decision;
  }

  void Leave(const Partition& partition, const std::string& reason) {
    for (const int node : partition.nodes) {
      if (!IsFolded(node) && !IsBeyondTheHost(subgraph_, node)) reasons_[node] = reason;
    }
  }

  // Our readers fold such a constant either way, and the host computes it once.
  void LeaveConstantsThatTheCpuReads() {
    for (auto node = subgraph_.order.rbegin(); node != subgraph_.order.rend(); ++node) {
      if (reasons_[*node].empty()) continue;
      for (const int tensor : subgraph_.nodes[*node].inputs) {
        const int producer = tensor >= 0 ? subgraph_.tensors[tensor].constant_producer : -1;
        if (producer >= 0 && reasons_[producer].empty())
          reasons_[producer] =
              absl::StrCat("it gives a constant to ", NodeLabel(subgraph_, *node), " on the CPU");
      }
    }
  }

  const Session& session_;
  host::Context& context_;
  const std::shared_ptr<const Subgraph> shared_;
  const Subgraph& subgraph_ = *shared_;
  // Null if there is no device.
  Engine* const engine_ = session_.engines()->Current().value_or(nullptr);
  // The op on the CPU that runs the subgraph, unless it is a signature.
  const std::optional<OpCode> caller_ = host::CallerOf(context_);
  Claim claim_ = {.reasons = std::vector<std::string>(subgraph_.nodes.size()),
                  .decisions = std::vector<Decision>(subgraph_.nodes.size())};
  std::vector<std::string>& reasons_ = claim_.reasons;
  std::vector<Work> estimates_ = std::vector<Work>(subgraph_.nodes.size());
};

}  // namespace

absl::StatusOr<Claim> ClaimNodes(const Session& session, host::Context& context,
                                 std::shared_ptr<const Subgraph> subgraph, bool may_plan) {
  return Partitioner(session, context, std::move(subgraph)).Run(may_plan);
}

}  // namespace litegpu
