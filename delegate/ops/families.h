#ifndef LITEGPU_DELEGATE_OPS_FAMILIES_H_
#define LITEGPU_DELEGATE_OPS_FAMILIES_H_

// The ops of each file in this folder, and what those files all use.
//
// An op's function takes its options as a struct. That lists only the fields that every supported
// host has, with the defaults that hold when options are given by name.

#include <vector>

#include "common/builder/ops/elementwise.h"
#include "common/builder/ops/movement.h"
#include "delegate/lowering/node_context.h"
#include "delegate/lowering/op_spec.h"

namespace litegpu {

using OpList = std::vector<OpSpec>;

// The `propagate` of elementwise ops, and of those among them that refuse some integers as their
// last input, such as a divisor of 0.
absl::Status PropagateElementwise(NodeContext& node);
absl::Status PropagateChecked(NodeContext& node);

// For a file whose rows are all elementwise.
inline OpList Elementwise(OpList rows) {
  for (OpSpec& row : rows) row.propagate = row.propagate.value_or(PropagateElementwise);
  return rows;
}

OpList ActivationOps();
OpList ArithmeticOps();
OpList AudioOps();
OpList ConversionOps();
OpList DetectionOps();
OpList ExpertsOps();
OpList FlexLayerOps();
OpList FlexMathOps();
OpList FlexOps();
OpList ImageOps();
OpList IndexingOps();
OpList LandmarkOps();
OpList LanguageOps();
OpList LayoutOps();
OpList LinearAlgebraOps();
OpList LinearAttentionOps();
OpList LinearOps();
OpList LogicOps();
OpList LstmOps();
OpList MediaPipeOps();
OpList RandomOps();
OpList RecurrentOps();
OpList ReductionOps();
OpList SelectionOps();
OpList ShapeOps();
OpList SignalOps();
OpList SlicingOps();
OpList StableHloOps();
OpList StridedSliceOps();
OpList UnaryOps();
OpList VariableOps();

// These are in delegate/control/.
OpList IfOps();
OpList ListOps();
OpList WhileOps();

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_FAMILIES_H_
