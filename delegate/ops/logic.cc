// Comparisons, logic, bit operations and selection.

#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"

namespace litegpu {

namespace {

using enum Opcode;

// The host compares quantised inputs as real numbers with 8 bits after the point, unless it orders
// 16-bit ones.
Tensor Comparable(const NodeContext& node, Opcode comparison, int input) {
  const FixedPointNode fixed(node);
  if (!FixedPointNode::Applies(node, 2) || (fixed.IsShort() && comparison != kEqual))
    return node.In(input);
  return Rescale(fixed.Centered(input) * (1 << 8), fixed.Scale(input));
}

template <Opcode kOpcode, int kLeft>
absl::Status LowerComparison(NodeContext& node) {
  return node.Set(
      Apply(kOpcode, Comparable(node, kOpcode, kLeft), Comparable(node, kOpcode, 1 - kLeft)));
}

absl::Status LowerNotEqual(NodeContext& node) {
  return node.Set(Not(Equal(Comparable(node, kEqual, 0), Comparable(node, kEqual, 1))));
}

template <Opcode kOpcode>
absl::Status LowerBitwise(NodeContext& node) {
  return node.Set(Apply(kOpcode, node.Raw(0), node.Raw(1)));
}

absl::Status LowerRightShift(NodeContext& node) {
  if (node.Info(0).type == DataType::kUint32) RETURN_IF_ERROR(node.RequireInt64("shifting uint32"));
  return node.Set(
      Apply(kShiftRight, node.Raw(0), Clamp(node.Raw(1), 0, BitsOf(node.Info(0).type) - 1)));
}

absl::Status LowerSelectV2(NodeContext& node) {
  return node.Set(Select(node.Raw(0), node.Raw(1), node.Raw(2)));
}

// A condition of rank 1 picks whole rows.
absl::Status LowerSelect(NodeContext& node) {
  Tensor condition = node.Raw(0);
  const Tensor x = node.Raw(1);
  if (condition.rank() == 1 && x.rank() > 1)
    condition = Reshape(condition, Join(condition.shape, Shape(x.rank() - 1, 1)));
  return node.Set(Select(condition, x, node.Raw(2)));
}

}  // namespace

OpList LogicOps() {
  return Elementwise({
      {.op = builtin::kLess,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerComparison<kLess, 0>,
       .flex = {"FlexLess"}},
      {.op = builtin::kLessEqual,
       .max_version = 2,
       .types = kNumbers,
       .lower = LowerComparison<kLessEqual, 0>,
       .flex = {"FlexLessEqual"}},
      {.op = builtin::kGreater,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerComparison<kLess, 1>,
       .flex = {"FlexGreater"}},
      {.op = builtin::kGreaterEqual,
       .max_version = 3,
       .types = kNumbers,
       .lower = LowerComparison<kLessEqual, 1>,
       .flex = {"FlexGreaterEqual"}},
      {.op = builtin::kEqual,
       .max_version = 5,
       .types = kNumbers | kBools,
       .lower = LowerComparison<kEqual, 0>,
       .flex = {"FlexEqual"}},
      {.op = builtin::kNotEqual,
       .max_version = 4,
       .types = kNumbers | kBools,
       .lower = LowerNotEqual,
       .flex = {"FlexNotEqual"}},
      {.op = builtin::kLogicalAnd,
       .types = kBools,
       .lower = LowerBitwise<kAnd>,
       .flex = {"FlexLogicalAnd"}},
      {.op = builtin::kLogicalOr,
       .types = kBools,
       .lower = LowerBitwise<kOr>,
       .flex = {"FlexLogicalOr"}},
      {.op = builtin::kLogicalNot,
       .types = kBools,
       .lower = [](NodeContext& node) { return node.Set(Not(node.Raw(0))); },
       .flex = {"FlexLogicalNot"}},
      {.op = builtin::kBitwiseXor,
       .types = kIntegers,
       .lower = LowerBitwise<kXor>,
       .flex = {"FlexBitwiseXor"}},
      {.op = builtin::kRightShift,
       .types = kIntegers,
       .lower = LowerRightShift,
       .flex = {"FlexRightShift"}},
      {.op = builtin::kSelect,
       .max_version = 4,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerSelect,
       .flex = {"FlexSelect"}},
      {.op = builtin::kSelectV2,
       .max_version = 2,
       .types = kAnyType,
       .typed_input = 1,
       .lower = LowerSelectV2,
       .flex = {"FlexSelectV2"}},
  });
}

}  // namespace litegpu
