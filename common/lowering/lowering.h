#ifndef LITEGPU_COMMON_LOWERING_LOWERING_H_
#define LITEGPU_COMMON_LOWERING_LOWERING_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "common/builder/builder.h"
#include "common/builder/ops/size.h"
#include "common/device/device_info.h"
#include "common/lowering/subgraph.h"

namespace litegpu {

// What a device can hold.
struct Capabilities {
  bool int64 = true;
  bool auto_cast = false;
  int64_t tensor_bytes = INT64_MAX;
  // A plan may assume the shape that nearly all values give, and check that: see
  // Cause::kOtherShape.
  bool assumes_shapes = true;
  // Each tensor of a node is held to `tensor_bytes`. A plan holds only those that it stores.
  bool limits_all_tensors = false;
};

Capabilities CapabilitiesOf(const DeviceInfo& device, bool auto_cast);

// The type that stands for `type` on the device.
absl::StatusOr<DataType> DeviceType(DataType type, const Capabilities& capabilities);

// A tensor that comes from outside the nodes being lowered.
struct InputValue {
  Shape shape;
  // Null unless its value is known and may decide a shape.
  const std::byte* data = nullptr;
};
using InputSource = std::function<InputValue(int tensor)>;

// Whether lowering stopped because a shape depends on a value that is not known.
inline bool IsUnknownValue(const absl::Status& status) {
  return HasCause(status, Cause::kUnknownValue);
}

inline absl::Status CannotPropagate() {
  return WithCause(Cause::kUnknownValue, Invalid("the size of an input depends on data"));
}

// Lowers nodes of one subgraph into a builder, and tracks their tensors.
//
// A tensor with a size that depends on data is *bounded*: it has the largest size that each axis
// can have. Its elements come first along each, and its padding holds anything, so only an op's
// `propagate` function may read it.
//
// Errors: kUnimplemented for what litegpu declines, kInvalidArgument for what
// may come from a size, and IsUnknownValue.
class Lowering {
 public:
  // Without `input_source`, all inputs must be given with Set.
  Lowering(GraphBuilder& builder, const Subgraph& subgraph, const Capabilities& capabilities,
           InputSource input_source);

  absl::Status Lower(int node);
  // For one of the subgraph's nodes, or one that stands for some. Its ops keep the present origin.
  absl::Status Lower(const Node& node);

  // As stored, in its device type. A tensor not yet seen becomes an input.
  Tensor Get(int tensor);
  // It is bounded if any of `sizes` is not constant.
  void Set(int tensor, const Tensor& value, const Sizes& sizes = {});
  // Null unless the tensor is bounded.
  const Sizes* BoundedSizes(int tensor) const;
  // Runs an op's `propagate` function.
  absl::Status Propagating(absl::FunctionRef<absl::Status()> propagate);
  // The elements of a tensor whose value decides a shape.
  absl::StatusOr<std::vector<Number>> Known(int tensor);
  bool IsConstant(int tensor);
  // Its shape, which needs no input and no device type.
  Shape ShapeOf(int tensor);

  GraphBuilder& builder() const { return builder_; }
  ShapeEnvironment& environment() { return environment_; }
  const Subgraph& subgraph() const { return subgraph_; }
  const Capabilities& capabilities() const { return capabilities_; }

  // The tensor of each input of the builder.
  const std::vector<int>& inputs() const { return inputs_; }
  // The outside tensors whose shapes were used, and whose values were.
  const std::map<int, Shape>& shapes_used() const { return shapes_used_; }
  const std::vector<int>& values_used() const { return values_used_; }
  // The tensors that the nodes have set, state included.
  const std::map<int, Tensor>& computed() const { return computed_; }

 private:
  Tensor Fetch(int tensor);
  InputValue FromOutside(int tensor);

  GraphBuilder& builder_;
  const Subgraph& subgraph_;
  Capabilities capabilities_;
  InputSource input_source_;
  std::map<int, Tensor> computed_;
  std::map<int, Tensor> fetched_;
  ShapeEnvironment environment_{builder_};
  std::map<int, Sizes> bounded_;
  bool propagating_ = false;

  std::vector<int> inputs_;
  std::map<int, Shape> shapes_used_;
  std::vector<int> values_used_;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_LOWERING_LOWERING_H_
