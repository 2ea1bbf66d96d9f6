#ifndef LITEGPU_DELEGATE_LOWERING_ACTIVATION_H_
#define LITEGPU_DELEGATE_LOWERING_ACTIVATION_H_

#include <limits>

#include "common/builder/builder.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

// A range to clamp to; infinite ends are open.
struct Bounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

absl::StatusOr<Bounds> ActivationBounds(Activation activation);

Tensor ClampTo(const Tensor& x, const Bounds& bounds);

// A fused activation, where the host's kernels only clamp.
Tensor Activate(Activation activation, const Tensor& x);

// The same where the host's kernel also clamps floats to the finite values of `type`, as those for
// arithmetic, convolution and pooling do.
Tensor ActivateFinite(Activation activation, const Tensor& x, DataType type);

// For recurrent ops, which also know TANH and SIGMOID.
Tensor ActivateRecurrent(Activation activation, const Tensor& x);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_ACTIVATION_H_
