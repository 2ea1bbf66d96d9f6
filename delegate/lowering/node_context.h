#ifndef LITEGPU_DELEGATE_LOWERING_NODE_CONTEXT_H_
#define LITEGPU_DELEGATE_LOWERING_NODE_CONTEXT_H_

#include <vector>

#include "common/builder/builder.h"
#include "common/lowering/lowering.h"
#include "delegate/model/nodes.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

// What a lowering function sees of its node. Errors that need no reaction, such
// as a missing input, stick in the builder and end the lowering afterwards.
class NodeContext {
 public:
  NodeContext(Lowering& lowering, const Node& node) : lowering_(lowering), node_(node) {}

  GraphBuilder& builder() const { return lowering_.builder(); }
  Lowering& lowering() const { return lowering_; }
  const Node& node() const { return node_; }

  // Declines the node on a device without int64, which `what` needs.
  absl::Status RequireInt64(absl::string_view what) const;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool Has(int input) const {
    return input < input_count() && node_.inputs[input] != Node::kAbsent;
  }
  // The index of an input in the subgraph.
  int InputTensor(int input) const;
  const TensorInfo& Info(int input) const;
  const TensorInfo& OutputInfo(int output = 0) const;
  DataType OutputType(int output = 0) const;

  // An input's values: real numbers if it is quantised.
  Tensor In(int input) const;
  // The same, which must be real numbers.
  Tensor Real(int input) const;
  // The same for the weights of an op on floats, which old converters stored as signed bytes in a
  // tensor of type uint8.
  Tensor Weights(int input) const;
  // An input's elements as they are stored, with the zeros that a sparse one leaves out.
  Tensor Raw(int input) const;
  std::vector<Tensor> AllRaw() const;
  // The same, which must be integers.
  Tensor Indices(int input) const;
  Shape ShapeOf(int input) const;
  // Whether the size of any input depends on data.
  bool ReadsBounded() const;

  // The value of an input that decides a shape. It becomes part of the plan's
  // key unless it is constant.
  absl::StatusOr<std::vector<Number>> Known(int input) const;
  absl::StatusOr<Dims> Ints(int input) const;
  absl::StatusOr<int64_t> OneInt(int input) const;
  bool IsConstant(int input) const {
    return Has(input) && lowering_.IsConstant(node_.inputs[input]);
  }

  // Gives an output its value, in the output's type. Real numbers are quantised
  // if the output is.
  absl::Status Set(const Tensor& value, int output = 0) const;
  // Sets the first output to `value` through a fused activation; see ActivateFinite.
  absl::Status SetActivated(const Tensor& value, Activation activation = Activation::kNone) const;
  // Set for an input that carries state to the next inference.
  absl::Status SetState(int input, const Tensor& value) const;

 private:
  // -1, with an error, if there is none.
  int TensorAt(const std::vector<int>& tensors, int position) const;
  absl::Status Store(int tensor, const Tensor& value) const;

  Lowering& lowering_;
  const Node& node_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_NODE_CONTEXT_H_
