#include "delegate/partition/fallback_kernels.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "common/partition/partition_runner.h"
#include "delegate/partition/host_bindings.h"

namespace litegpu {

namespace {

class ReferenceKernel : public host::FallbackKernel {
 public:
  ReferenceKernel(const Partition& partition, std::shared_ptr<EngineChain> reference,
                  host::Context& context)
      : bindings_(context, partition, {}),
        runner_(WithRowUpdates(partition), std::move(reference)) {}

  absl::Status Prepare() override {
    RETURN_IF_ERROR(bindings_.Collect(Phase::kPreparing));
    ASSIGN_OR_RETURN(const std::vector<Stage::Port>* outputs, runner_.Prepare(bindings_.io()));
    return bindings_.SizeOutputs(outputs);
  }

  absl::Status Invoke() override {
    RETURN_IF_ERROR(bindings_.Collect(Phase::kRunning));
    return bindings_.Commit(runner_.Run(bindings_.io()));
  }

 private:
  HostBindings bindings_;
  PartitionRunner runner_;
};

// The nodes, behind those that make constants for the host's kernels; the reference folds them.
// A list is made as late as it can be, as the reference runs all nodes while one is alive.
std::vector<int> OrderOnTheCpu(const Partition& partition) {
  const Subgraph& subgraph = *partition.subgraph;
  const auto is_list = [&](int tensor) { return tensor >= 0 && subgraph.tensors[tensor].list; };
  std::vector<int> ordered;
  std::set<int> seen;
  std::map<int, int> put_off;  // By the list that each makes.
  const std::function<void(int)> add = [&](int node) {
    if (!seen.insert(node).second) return;
    for (const int tensor : subgraph.nodes[node].inputs) {
      if (put_off.contains(tensor)) add(put_off[tensor]);
      if (tensor >= 0 && subgraph.tensors[tensor].constant_producer >= 0 &&
          !IsBeyondTheHost(subgraph, node))
        add(subgraph.tensors[tensor].constant_producer);
    }
    ordered.push_back(node);
  };
  for (const int index : partition.nodes) {
    const Node& node = subgraph.nodes[index];
    if (node.outputs.size() == 1 && is_list(node.outputs[0]) && !IsControlFlow(node)) {
      put_off[node.outputs[0]] = index;
    } else {
      add(index);
    }
  }
  std::ranges::for_each(partition.nodes, add);
  return ordered;
}

}  // namespace

std::vector<host::HostKernels::Step> FallbackSteps(const Partition& partition,
                                                   const Session& session, host::Context& context) {
  const Subgraph& subgraph = *partition.subgraph;
  const std::vector<int> nodes = OrderOnTheCpu(partition);
  std::map<int, size_t> last_read;
  for (size_t position = 0; position < nodes.size(); ++position) {
    for (const int tensor : subgraph.nodes[nodes[position]].inputs) last_read[tensor] = position;
  }
  for (const int tensor : partition.outputs) last_read[tensor] = nodes.size();

  std::vector<host::HostKernels::Step> steps;
  for (size_t position = 0; position < nodes.size();) {
    std::vector<int> run;
    for (size_t lists_end = 0; position < nodes.size() &&
                               (position < lists_end || IsBeyondTheHost(subgraph, nodes[position]));
         ++position) {
      run.push_back(nodes[position]);
      for (const int tensor : subgraph.nodes[nodes[position]].outputs) {
        if (tensor >= 0 && subgraph.tensors[tensor].list)
          lists_end = std::max(lists_end, last_read[tensor] + 1);
      }
    }
    const bool on_host = run.empty();
    if (on_host) run = {nodes[position++]};
    std::vector<int> outputs;
    for (const int node : run) {
      for (const int tensor : subgraph.nodes[node].outputs) {
        if (tensor >= 0 && last_read[tensor] >= position) outputs.push_back(tensor);
      }
    }
    const Partition part = MakePartition(partition.subgraph, run, outputs);
    const auto on_reference = [part, &session, &context] {
      return std::make_unique<ReferenceKernel>(part, session.OnTheReference(), context);
    };
    if (!on_host) {
      steps.push_back({std::nullopt, on_reference, WithoutVariables(subgraph, part.inputs),
                       WithoutVariables(subgraph, part.outputs)});
    } else if (part.nodes.empty() || !subgraph.nodes[run[0]].bodies.empty()) {
      // The reference writes no constant, and must not repeat a loop that the host has cancelled.
      steps.push_back({run[0], nullptr});
    } else {
      steps.push_back({run[0], on_reference});
    }
  }
  return steps;
}

}  // namespace litegpu
