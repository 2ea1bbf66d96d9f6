#ifndef LITEGPU_DELEGATE_CONTROL_CALLEE_H_
#define LITEGPU_DELEGATE_CONTROL_CALLEE_H_

#include <map>
#include <set>
#include <vector>

#include "common/builder/ops/repeat.h"
#include "delegate/lowering/node_context.h"
#include "delegate/ops/index_lists.h"
#include "delegate/ops/row_update.h"

namespace litegpu {

// A subgraph that a node calls. Each call lowers it again, into the caller's graph.
//
// A tensor is invariant if it is the same in all calls. Nodes that read only such tensors are
// hoisted: they are lowered once, before the first call.
class Callee {
 public:
  using Step = IndexedNode;

  // `subgraph` must have its ports.
  Callee(const Lowering& caller, const Subgraph& subgraph);
  Callee(const Callee&) = delete;
  Callee& operator=(const Callee&) = delete;

  // `invariant` has a flag for each argument.
  absl::Status Hoist(const Tensors& arguments, const std::vector<bool>& invariant);
  // The nodes that write the tensors in `given` are left out.
  absl::StatusOr<Tensors> Call(const Tensors& arguments, const std::map<int, Tensor>& given = {});
  // The result of one step, for another value of its first input.
  absl::StatusOr<Tensor> Apply(const Step& step, const Tensor& input);
  // As of the last call.
  Tensor Get(int tensor) { return lowering_.Get(tensor); }

  GraphBuilder& builder() const { return lowering_.builder(); }
  const Capabilities& capabilities() const { return lowering_.capabilities(); }
  const Subgraph& subgraph() const { return lowering_.subgraph(); }
  const Subgraph::Ports& ports() const { return ports_; }
  Sizes Indices(int tensor) const { return IndexList(subgraph(), tensor); }
  // The subgraph's nodes, with each RowUpdate as one.
  const std::vector<Step>& steps() const { return steps_; }
  // Null for a tensor that no step writes.
  const Node* ProducerOf(int tensor) const;
  // How often the steps and the caller read the tensor.
  int ReadsOf(int tensor) const;
  bool IsInvariant(int tensor) const;

 private:
  void SetArguments(const Tensors& arguments);
  absl::Status Lower(const Step& step);

  const Subgraph::Ports& ports_;
  Lowering lowering_;
  std::vector<Step> steps_;
  std::set<int> hoisted_;  // Steps, by their index.
  std::set<int> invariant_;
};

// Fails unless the node's body at `position` was read, and has this many arguments and results.
absl::Status CheckCallee(const NodeContext& node, size_t position, int arguments, int results);

// Sets the node's outputs to what `lower` makes of its inputs. If a shape depends on a value, it is
// tried again with the small integer inputs as constants, which makes them part of the plan's key.
absl::Status LowerCaller(NodeContext& node, IterationFunction lower);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_CONTROL_CALLEE_H_
