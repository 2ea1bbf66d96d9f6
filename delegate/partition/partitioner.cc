#include "delegate/partition/partitioner.h"

#include <algorithm>

#include "common/graph/work.h"

namespace litegpu {

namespace {

// A modest CPU, so that a piece stays on the device when it is a close call.
constexpr double kCpuFlopsPerSecond = 2e10;
constexpr double kCpuBytesPerSecond = 1e10;

struct Estimate {
  double cpu_seconds = 0;
  int dispatches = 0;
};

// Lowers the node alone, at its stored shapes. Those can be placeholders, so an
// error that may come from a size is no reason to decline.
absl::StatusOr<Estimate> DryRun(const PartitionRequest& request, int node) {
  GraphBuilder builder;
  Lowering lowering(builder, request.subgraph, request.constant_producers, request.capabilities,
                    [&](int tensor) { return HostTensor{request.subgraph.tensors[tensor].shape}; });
  if (absl::Status status = lowering.Lower(node); absl::IsUnimplemented(status)) return status;
  Estimate estimate;
  for (const Op& op : builder.graph().ops) {
    if (op.widens) continue;
    estimate.cpu_seconds += std::max(
        Flops(op) / kCpuFlopsPerSecond,
        2 * static_cast<double>(ByteCount(op.destination.type, op.destination.view.count())) /
            kCpuBytesPerSecond);
    // Elementwise work mostly fuses.
    estimate.dispatches += op.As<Map>() == nullptr ? 1 : 0;
  }
  return estimate;
}

class Partitioner {
 public:
  explicit Partitioner(const PartitionRequest& request)
      : request_(request),
        subgraph_(request.subgraph),
        reasons_(subgraph_.nodes.size()),
        estimates_(subgraph_.nodes.size()) {}

  absl::StatusOr<Claim> Run() {
    for (const int node : subgraph_.plan) {
      const absl::StatusOr<Estimate> estimate = DryRun(request_, node);
      if (estimate.ok()) estimates_[node] = *estimate;
      reasons_[node] = std::string(estimate.status().message());
    }
    if (request_.costs && !Claimed().empty() && Claimed().size() < subgraph_.plan.size())
      RETURN_IF_ERROR(LeaveUnprofitable(request_.costs()));
    LeaveConstantsThatTheCpuReads();
    if (request_.plan) {
      RETURN_IF_ERROR(LeaveWhatCannotBePlanned());
      LeaveConstantsThatTheCpuReads();
    }
    return Claim{Claimed(), reasons_};
  }

 private:
  bool IsFolded(int node) const {
    const std::vector<int>& outputs = subgraph_.nodes[node].outputs;
    return outputs.size() == 1 && outputs[0] >= 0 &&
           request_.constant_producers[outputs[0]] == node;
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
        if (info.constant == nullptr && request_.constant_producers[tensor] < 0)
          bytes += static_cast<double>(ByteCount(info.type, ElementCount(info.shape)));
      }
    }
    return bytes;
  }

  absl::Status LeaveUnprofitable(const DeviceCosts& costs) {
    ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
    for (const PartitionPreview& partition : partitions) {
      double gain =
          -costs.round_trip_seconds - CopiedBytes(partition) / costs.copied_bytes_per_second;
      for (const int node : partition.nodes)
        gain += estimates_[node].cpu_seconds - estimates_[node].dispatches * costs.dispatch_seconds;
      if (gain <= 0 && HostCanRun(partition))
        Leave(partition,
              "its partition is too small to pay for its copies; placement=all takes it");
    }
    return absl::OkStatus();
  }

  absl::Status LeaveWhatCannotBePlanned() {
    ASSIGN_OR_RETURN(const std::vector<PartitionPreview> partitions, request_.preview(Claimed()));
    for (const PartitionPreview& partition : partitions) {
      if (!HostCanRun(partition)) continue;
      absl::Status status = request_.plan(partition);
      if (HasCause(status, Cause::kInterrupted)) return status;
      if (!status.ok())
        Leave(partition, absl::StrCat("its partition cannot be planned: ", status.message()));
    }
    return absl::OkStatus();
  }

  bool HostCanRun(const PartitionPreview& partition) const {
    return std::ranges::none_of(partition.nodes,
                                [&](int node) { return request_.unresolved[node]; });
  }

  void Leave(const PartitionPreview& partition, const std::string& reason) {
    for (const int node : partition.nodes) {
      if (!IsFolded(node)) reasons_[node] = reason;
    }
  }

  // Our readers fold such a constant either way, and the host computes it once.
  void LeaveConstantsThatTheCpuReads() {
    for (auto node = subgraph_.plan.rbegin(); node != subgraph_.plan.rend(); ++node) {
      if (reasons_[*node].empty()) continue;
      for (const int tensor : subgraph_.nodes[*node].inputs) {
        const int producer = tensor >= 0 ? request_.constant_producers[tensor] : -1;
        if (producer >= 0 && reasons_[producer].empty())
          reasons_[producer] =
              absl::StrCat("it gives a constant to ", NodeLabel(subgraph_, *node), " on the CPU");
      }
    }
  }

  const PartitionRequest& request_;
  const Subgraph& subgraph_;
  std::vector<std::string> reasons_;
  std::vector<Estimate> estimates_;
};

}  // namespace

absl::StatusOr<Claim> ClaimNodes(const PartitionRequest& request) {
  return Partitioner(request).Run();
}

}  // namespace litegpu
