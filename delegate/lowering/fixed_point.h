#ifndef LITEGPU_DELEGATE_LOWERING_FIXED_POINT_H_
#define LITEGPU_DELEGATE_LOWERING_FIXED_POINT_H_

#include "common/quantization/fixed_point.h"
#include "common/quantization/tables.h"
#include "delegate/lowering/activation.h"
#include "delegate/lowering/node_context.h"

namespace litegpu {

// A node whose inputs and output are 8- or 16-bit, each with one scale.
class FixedPointNode {
 public:
  // Whether the first `inputs` inputs and the output are, unless that is bool.
  static bool Applies(const NodeContext& node, int inputs = 1);

  explicit FixedPointNode(const NodeContext& node) : node_(node) {}

  // Whether the first input is 16-bit.
  bool IsShort() const { return BitsOf(node_.Info(0).type) == 16; }

  // An input less its zero point.
  Tensor Centered(int input) const;
  float Scale(int input) const;
  double ZeroPoint(int input) const;
  float OutputScale() const;
  double OutputZeroPoint() const;
  // From the first input's scale, times `other`, to the output's. The host works it out in double.
  double Factor(double other = 1) const { return Scale(0) * other / OutputScale(); }

  // Clamps stored values to the output's type and to the real range given.
  Tensor Saturate(const Tensor& stored, const Bounds& bounds) const;
  // The same, for a fused activation.
  Tensor Saturate(const Tensor& stored, Activation activation = Activation::kNone) const;
  // Sets the output to `centered` plus its zero point, saturated.
  absl::Status Finish(const Tensor& centered, Activation activation = Activation::kNone) const;

  // Sets the output to a function of the first input's real numbers, as the host's tables do.
  absl::Status FinishByTable(RealFunction function) const;

  // Of any tensor of the subgraph. Invalid ones end the lowering.
  Quantization Parameters(int tensor) const;

 private:
  const NodeContext& node_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_FIXED_POINT_H_
