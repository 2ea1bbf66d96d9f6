#ifndef LITEGPU_DELEGATE_OPS_PROPAGATION_H_
#define LITEGPU_DELEGATE_OPS_PROPAGATION_H_

// What the `propagate` functions of ops share. Such a function lowers a node whose sizes depend on
// data; see Lowering. Where it cannot, it gives CannotPropagate before it sets an output.

#include <map>
#include <optional>
#include <vector>

#include "common/builder/ops/size.h"
#include "delegate/ops/families.h"

namespace litegpu {

inline ShapeEnvironment& EnvironmentOf(const NodeContext& node) {
  return node.lowering().environment();
}

// An input's shape.
Sizes SizesOf(const NodeContext& node, int input);
// The values of an input that decides a shape.
absl::StatusOr<Sizes> SizesIn(const NodeContext& node, int input);
absl::StatusOr<Size> OneSizeIn(const NodeContext& node, int input);

Shape Largest(const Sizes& sizes);
Sizes Subsizes(const Sizes& sizes, int begin, int end);
Sizes Joined(Sizes first, const Sizes& second, const Sizes& third = {});
// Null unless they broadcast in the same way whatever the counts are.
std::optional<Sizes> BroadcastSizes(Sizes a, Sizes b);

// CannotPropagate if a result of the largest size would be far more work than a new plan.
absl::Status CheckGrowth(const NodeContext& node, const Sizes& result);
// Fails the inference, or the plan if it never holds.
absl::Status RequireAtMost(const NodeContext& node, const Size& a, const Size& b,
                           absl::string_view message);
// For an op that needs two shapes to be the same. Different counts are compared on the device.
absl::Status RequireSame(const NodeContext& node, const Sizes& a, const Sizes& b);

// `x` with `fill` as its padding.
Tensor Filled(Tensor x, const Sizes& sizes, const Tensor& fill);
Tensor Filled(const Tensor& x, const Sizes& sizes, const Number& fill = {});

// NodeContext::Set for a value of these sizes. Its shape is cut or padded to the largest.
absl::Status SetBounded(const NodeContext& node, Tensor value, const Sizes& sizes, int output = 0);

// Other values for some of a node's inputs.
using Substitutes = std::map<int, Tensor>;
// The largest of `values`, which SizesIn gave for that input.
Substitutes WithLargest(const NodeContext& node, int input, const Sizes& values);

// Runs the op's `lower` on the padded tensors. Its outputs have the sizes in `result` that are not
// constant, and keep their others.
absl::Status LowerPadded(NodeContext& node, const Sizes& result,
                         const Substitutes& substitutes = {});

// For an op whose `input` holds `values`, and whose smaller results are parts of its largest.
absl::Status PropagateGrowing(NodeContext& node, int input, const Sizes& values,
                              const Sizes& result);
// For one that adds an axis of constant size.
absl::Status PropagateWithNewAxis(NodeContext& node, int64_t given);
// For one that works along the axes that an input lists, and leaves the others as they are.
absl::Status PropagateOtherAxes(NodeContext& node, int data_input, int axes_input);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_PROPAGATION_H_
