#include "delegate/partition/partitioner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "delegate/host/kernel_calls.h"
#include "delegate/partition/variable_ports.h"

namespace litegpu {

namespace {

class Partitioner {
 public:
  explicit Partitioner(const PartitionRequest& request)
      : request_(request),
        subgraph_(request.shared.subgraph),
        reasons_(subgraph_.nodes.size()),
        grounds_(subgraph_.nodes.size()),
        estimates_(subgraph_.nodes.size()) {}

  absl::StatusOr<Claim> Run() {
    for (const int node : subgraph_.plan) {
      const absl::StatusOr<Work> estimate = DryRun(request_.shared, node, request_.capabilities);
      if (estimate.ok()) estimates_[node] = *estimate;
      if (!estimate.ok() && !OnlyTheReferenceRuns(node))
        reasons_[node] = std::string(estimate.status().message());
    }
    if (!request_.no_device.empty()) RETURN_IF_ERROR(LeaveAllThatTheHostRuns());
    if (request_.outputs_are_buffers) RETURN_IF_ERROR(LeaveOpenOutputsThatOthersRead());
    LeaveListsThatTheCpuUses();
    if (request_.weigh) {
      LeaveUnprofitableLoops();
      if (request_.caller || Claimed().size() < subgraph_.plan.size() || HasControlFlow())
        RETURN_IF_ERROR(LeaveUnprofitable());
    }
    LeaveConstantsThatTheCpuReads();
    if (request_.plan) {
      RETURN_IF_ERROR(LeaveWhatCannotBePlanned());
      LeaveConstantsThatTheCpuReads();
    }
    return Claim{Claimed(), reasons_, grounds_, small_loops_};
  }

 private:
  bool IsFolded(int node) const {
    const std::vector<int>& outputs = subgraph_.nodes[node].outputs;
    return outputs.size() == 1 && outputs[0] >= 0 &&
           request_.shared.constant_producers[outputs[0]] == node;
  }

  bool OnlyTheReferenceRuns(int node) const {
    return request_.of_the_reference && NeedsUs(node) &&
           DryRun(request_.shared, node, *request_.of_the_reference).ok();
  }

  // The bodies of any other node are delegated by themselves.
  bool NeedsUs(int node) const {
    const Node& described = subgraph_.nodes[node];
    return (described.host_lacks && !host::XnnpackRuns(described.op)) ||
           request_.shared.VariableBytes(node) || request_.shared.UsesLists(node);
  }

  absl::Status LeaveAllThatTheHostRuns() {
    std::ranges::fill(grounds_, Grounds{.reason = request_.no_device, .on_the_cpu = true});
    const std::vector<std::string> before = reasons_;
    for (const int node : subgraph_.plan) {
      if (!NeedsUs(node)) reasons_[node] = request_.no_device;
    }
    // A list cannot leave its partition, which then takes the host's nodes too, and calls their
    // kernels.
    ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
    for (const PartitionPreview& partition : partitions) {
      if (std::ranges::any_of(partition.outputs,
                              [&](int one) { return subgraph_.tensors[one].list; }))
        reasons_ = before;
    }
    return absl::OkStatus();
  }

  std::vector<int> Claimed() const {
    std::vector<int> nodes;
    std::ranges::copy_if(subgraph_.plan, std::back_inserter(nodes),
                         [&](int node) { return reasons_[node].empty(); });
    return nodes;
  }

  double CopiedBytes(const PartitionPreview& partition) const {
    double bytes = 0;
    for (const auto* tensors : {&partition.inputs, &partition.outputs}) {
      for (const int tensor : *tensors) {
        const TensorInfo& info = subgraph_.tensors[tensor];
        if (info.constant == nullptr && request_.shared.constant_producers[tensor] < 0)
          bytes += static_cast<double>(ByteCount(info.type, ElementCount(info.shape)));
      }
    }
    return bytes + MirroredBytes(partition);
  }

  double MirroredBytes(const PartitionPreview& partition) const {
    int64_t bytes = 0;
    for (const int node : partition.nodes) {
      if (subgraph_.nodes[node].Is(builtin::kVarHandle)) continue;
      for (const int tensor : subgraph_.nodes[node].outputs) {
        if (tensor < 0 || !subgraph_.tensors[tensor].is_variable) continue;
        const TensorInfo& info = subgraph_.tensors[tensor];
        bytes += ByteCount(info.type, ElementCount(info.shape));
      }
    }
    return bytes <= kMostMirroredBytes ? static_cast<double>(bytes) : 0;
  }

  bool HasControlFlow() const {
    return std::ranges::any_of(subgraph_.plan,
                               [&](int node) { return IsControlFlow(subgraph_.nodes[node]); });
  }

  std::vector<int> ListsOf(int node) const {
    std::vector<int> lists;
    for (const auto* tensors : {&subgraph_.nodes[node].inputs, &subgraph_.nodes[node].outputs}) {
      std::ranges::copy_if(*tensors, std::back_inserter(lists), [&](int tensor) {
        return tensor != Node::kAbsent && subgraph_.tensors[tensor].list;
      });
    }
    return lists;
  }

  // The host's lists are not ours, so all the nodes that a list passes through are on one side.
  void LeaveListsThatTheCpuUses() {
    std::set<int> theirs(subgraph_.inputs.begin(), subgraph_.inputs.end());
    theirs.insert(subgraph_.outputs.begin(), subgraph_.outputs.end());
    for (size_t known = SIZE_MAX; std::exchange(known, theirs.size()) != theirs.size();) {
      for (const int node : subgraph_.plan) {
        const std::vector<int> lists = ListsOf(node);
        if (reasons_[node].empty() &&
            std::ranges::any_of(lists, [&](int list) { return theirs.contains(list); }))
          reasons_[node] = "it shares a list with a node on the CPU";
        if (!reasons_[node].empty()) theirs.insert(lists.begin(), lists.end());
      }
    }
  }

  // The host prepares a tensor's readers again only if it allocates that tensor itself. So the
  // readers of a buffer outside its partition would miss a change of its size.
  absl::Status LeaveOpenOutputsThatOthersRead() {
    for (size_t claimed = 0; std::exchange(claimed, Claimed().size()) != claimed;) {
      ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
      for (const PartitionPreview& partition : partitions) {
        std::set<int> read_outside;
        for (const int node : subgraph_.plan) {
          if (std::ranges::count(partition.nodes, node) > 0) continue;
          for (const int tensor : subgraph_.nodes[node].inputs) {
            if (std::ranges::binary_search(subgraph_.outputs, tensor) &&
                request_.shared.open_tensors[tensor])
              read_outside.insert(tensor);
          }
        }
        for (const int node : partition.nodes) {
          if (!request_.shared.IsBeyondTheHost(node) &&
              std::ranges::any_of(subgraph_.nodes[node].outputs,
                                  [&](int tensor) { return read_outside.contains(tensor); }))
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
      if (!node.Is(builtin::kWhile) || request_.shared.IsBeyondTheHost(index) ||
          !ListsOf(index).empty() || request_.shared.AnyOpen(node.inputs))
        continue;
      Work work = estimates_[index];
      work.round_trips -= 1;
      const Verdict verdict = request_.weigh(work);
      if (verdict.pays) continue;
      reasons_[index] = absl::StrCat("over all its trips, it is ", verdict.reason);
      small_loops_.insert(index);
    }
  }

  absl::Status LeaveUnprofitable() {
    ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
    for (const PartitionPreview& partition : partitions) {
      if (!HostCanRun(partition)) continue;
      Work work{.round_trips = 1, .copied_bytes = CopiedBytes(partition)};
      for (const int node : partition.nodes) work += estimates_[node];
      const Verdict verdict = request_.weigh(work);
      const std::string reason = absl::StrCat(Occasion(), "its partition is ", verdict.reason);
      if (verdict.pays) {
        Take(partition, {reason});
      } else if (HasOpenSizes(partition)) {
        Take(partition, {"its sizes are open, so it is judged once they are known", true});
      } else {
        Leave(partition, reason);
      }
    }
    return absl::OkStatus();
  }

  // The host hands a loop's partitions over anew at every trip, so each trip must pay.
  std::string Occasion() const {
    if (!request_.caller) return "";
    const bool loops = request_.caller->number == builtin::kWhile.number;
    return absl::StrCat(loops ? "at each trip of its " : "at each call by its ",
                        request_.caller->name, ", ");
  }

  bool HasOpenSizes(const PartitionPreview& partition) const {
    return request_.shared.AnyOpen(partition.inputs) || request_.shared.AnyOpen(partition.outputs);
  }

  absl::Status LeaveWhatCannotBePlanned() {
    ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
    for (const PartitionPreview& partition : partitions) {
      if (!HostCanRun(partition)) continue;
      const absl::Status status = request_.plan(partition);
      // A process that goes on after Ctrl-C plans the rest when it is needed.
      if (HasCause(status, Cause::kInterrupted)) break;
      if (!status.ok())
        Leave(partition, absl::StrCat("its partition cannot be planned: ", status.message()));
    }
    return absl::OkStatus();
  }

  // The reference is slow, and so is moving a large variable.
  bool HostCanRun(const PartitionPreview& partition) const {
    return std::ranges::none_of(partition.nodes, [&](int node) {
      return HostLacksAnyOf(subgraph_.nodes[node]) ||
             request_.shared.VariableBytes(node).value_or(0) > kMostMirroredBytes;
    });
  }

  void Take(const PartitionPreview& partition, const Grounds& grounds) {
    for (const int node : partition.nodes) grounds_[node] = grounds;
  }

  void Leave(const PartitionPreview& partition, const std::string& reason) {
    for (const int node : partition.nodes) {
      if (!IsFolded(node) && !request_.shared.IsBeyondTheHost(node)) reasons_[node] = reason;
    }
  }

  // Our readers fold such a constant either way, and the host computes it once.
  void LeaveConstantsThatTheCpuReads() {
    for (auto node = subgraph_.plan.rbegin(); node != subgraph_.plan.rend(); ++node) {
      if (reasons_[*node].empty()) continue;
      for (const int tensor : subgraph_.nodes[*node].inputs) {
        const int producer = tensor >= 0 ? request_.shared.constant_producers[tensor] : -1;
        if (producer >= 0 && reasons_[producer].empty())
          reasons_[producer] =
              absl::StrCat("it gives a constant to ", NodeLabel(subgraph_, *node), " on the CPU");
      }
    }
  }

  const PartitionRequest& request_;
  const Subgraph& subgraph_;
  std::vector<std::string> reasons_;
  std::vector<Grounds> grounds_;
  std::vector<Work> estimates_;
  std::set<int> small_loops_;
};

}  // namespace

absl::StatusOr<Claim> ClaimNodes(const PartitionRequest& request) {
  return Partitioner(request).Run();
}

}  // namespace litegpu
