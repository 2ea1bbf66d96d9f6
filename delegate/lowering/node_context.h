#ifndef LITEGPU_DELEGATE_LOWERING_NODE_CONTEXT_H_
#define LITEGPU_DELEGATE_LOWERING_NODE_CONTEXT_H_

#include <string>
#include <vector>

#include "common/builder/builder.h"
#include "delegate/lowering/lowering.h"

namespace litegpu {

// What a lowering function sees of its node. Errors that need no reaction, such
// as a missing input, stick in the builder and end the lowering afterwards.
class NodeContext {
 public:
  NodeContext(Lowering& lowering, const Node& node) : lowering_(lowering), node_(node) {}

  GraphBuilder& builder() const { return lowering_.builder(); }
  Lowering& lowering() const { return lowering_; }
  const Node& node() const { return node_; }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool Has(int input) const {
    return input < input_count() && node_.inputs[input] != Node::kAbsent;
  }
  const TensorInfo& Info(int input) const;
  const TensorInfo& OutputInfo(int output = 0) const;
  DataType OutputType(int output = 0) const;

  // An input's values: real numbers if it is quantised.
  Tensor In(int input) const;
  // The same, which must be real numbers.
  Tensor Real(int input) const;
  // An input's elements as they are stored.
  Tensor Raw(int input) const;
  std::vector<Tensor> AllRaw() const;
  // The same, which must be integers.
  Tensor Indices(int input) const;
  Shape ShapeOf(int input) const;

  // The value of an input that decides a shape. It becomes part of the plan's
  // key unless it is constant.
  absl::StatusOr<std::vector<Number>> Known(int input) const;
  absl::StatusOr<Dims> Ints(int input) const;
  absl::StatusOr<int64_t> OneInt(int input) const;
  bool IsConstant(int input) const {
    return Has(input) && lowering_.IsConstant(node_.inputs[input]);
  }

  // An attribute, or `absent` if the node has none of that name.
  int64_t Int(absl::string_view name, int64_t absent = 0) const {
    return Get<int64_t>(name, absent);
  }
  bool Flag(absl::string_view name) const { return Int(name) != 0; }
  double Float(absl::string_view name, double absent = 0) const {
    return Get<double>(name, absent);
  }
  std::string Text(absl::string_view name, const std::string& absent = "") const {
    return Get<std::string>(name, absent);
  }
  Dims List(absl::string_view name) const { return Get<Dims>(name, {}); }

  template <typename T>
  T Get(absl::string_view name, const T& absent) const {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return absent;
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    builder().Check(Unsupported("the attribute ", name, " has the wrong type"));
    return absent;
  }

  // Gives an output its value, in the output's type. Real numbers are quantised
  // if the output is.
  absl::Status Set(const Tensor& value, int output = 0) const;
  // The same for an input that carries state to the next inference.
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
