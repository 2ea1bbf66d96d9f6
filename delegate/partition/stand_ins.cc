#include "delegate/partition/stand_ins.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "delegate/partition/stage_runner.h"

namespace litegpu {

namespace {

class ReferenceKernel : public host::StandIn {
 public:
  ReferenceKernel(const Piece& piece, std::shared_ptr<Session> reference, host::Context& context)
      : reference_(std::move(reference)),
        context_(context),
        variables_(piece, *reference_),
        runner_(piece, *reference_) {}

  absl::Status Prepare() override {
    HostSurroundings surroundings(context_, HostSurroundings::Phase::kPreparing, variables_);
    ASSIGN_OR_RETURN(const std::vector<Stage::Port>* outputs, runner_.Prepare(surroundings));
    if (outputs != nullptr) return surroundings.Resize(*outputs);
    for (const int tensor : runner_.piece().HostOutputs())
      host::MakeDynamic(context_.tensors[tensor]);
    return absl::OkStatus();
  }

  absl::Status Invoke() override {
    HostSurroundings surroundings(context_, HostSurroundings::Phase::kRunning, variables_);
    return variables_.Around([&] { return runner_.Run(surroundings); });
  }

 private:
  std::shared_ptr<Session> reference_;
  host::Context& context_;
  VariablePorts variables_;
  StageRunner runner_;
};

// The nodes, behind those that make constants for the host's kernels; the reference folds them.
// A list is made as late as it can be, as the reference runs all nodes while one is alive.
std::vector<int> OrderOnTheCpu(const Piece& piece) {
  const SharedSubgraph& shared = *piece.shared;
  const Subgraph& subgraph = shared.subgraph;
  const auto is_list = [&](int tensor) { return tensor >= 0 && subgraph.tensors[tensor].list; };
  std::vector<int> ordered;
  std::set<int> seen;
  std::map<int, int> put_off;  // By the list that each makes.
  const std::function<void(int)> add = [&](int node) {
    if (!seen.insert(node).second) return;
    for (const int tensor : subgraph.nodes[node].inputs) {
      if (put_off.contains(tensor)) add(put_off[tensor]);
      if (tensor >= 0 && shared.constant_producers[tensor] >= 0 && !shared.IsBeyondTheHost(node))
        add(shared.constant_producers[tensor]);
    }
    ordered.push_back(node);
  };
  for (const int index : piece.nodes) {
    const Node& node = subgraph.nodes[index];
    if (node.outputs.size() == 1 && is_list(node.outputs[0]) && !IsControlFlow(node)) {
      put_off[node.outputs[0]] = index;
    } else {
      add(index);
    }
  }
  std::ranges::for_each(piece.nodes, add);
  return ordered;
}

// The host's tensors that it reads and does not make.
std::vector<int> HostInputsOf(const Piece& piece) {
  std::set<int> inputs;
  std::set<int> made;
  for (const int index : piece.nodes) {
    const Node& node = piece.shared->subgraph.nodes[index];
    for (const int tensor : node.inputs) {
      if (tensor >= 0 && !made.contains(tensor) && !piece.shared->variables.contains(tensor) &&
          piece.shared->constant_producers[tensor] < 0)
        inputs.insert(tensor);
    }
    made.insert(node.outputs.begin(), node.outputs.end());
  }
  return {inputs.begin(), inputs.end()};
}

}  // namespace

std::vector<host::HostKernels::Step> StepsOnTheCpu(const Piece& piece, const Session& session,
                                                   host::Context& context) {
  const Subgraph& subgraph = piece.shared->subgraph;
  const std::vector<int> nodes = OrderOnTheCpu(piece);
  std::map<int, size_t> last_read;
  for (size_t position = 0; position < nodes.size(); ++position) {
    for (const int tensor : subgraph.nodes[nodes[position]].inputs) last_read[tensor] = position;
  }
  for (const int tensor : piece.outputs) last_read[tensor] = nodes.size();

  std::vector<host::HostKernels::Step> steps;
  std::shared_ptr<Session> reference;
  for (size_t position = 0; position < nodes.size();) {
    Piece run{piece.shared, {}, {}};
    for (size_t lists_end = 0;
         position < nodes.size() &&
         (position < lists_end || piece.shared->IsBeyondTheHost(nodes[position]));
         ++position) {
      run.nodes.push_back(nodes[position]);
      for (const int tensor : subgraph.nodes[nodes[position]].outputs) {
        if (tensor >= 0 && subgraph.tensors[tensor].list)
          lists_end = std::max(lists_end, last_read[tensor] + 1);
      }
    }
    if (run.nodes.empty()) {
      steps.push_back({nodes[position++]});
      continue;
    }
    std::set<int> outputs;
    for (const int node : run.nodes) {
      for (const int tensor : subgraph.nodes[node].outputs) {
        if (tensor >= 0 && last_read[tensor] >= position) outputs.insert(tensor);
      }
    }
    run.outputs.assign(outputs.begin(), outputs.end());
    if (reference == nullptr) reference = session.OnTheReference();
    steps.push_back({run.nodes.front(), std::make_unique<ReferenceKernel>(run, reference, context),
                     HostInputsOf(run), run.HostOutputs()});
  }
  return steps;
}

}  // namespace litegpu
