#ifndef LITEGPU_DELEGATE_OPS_SEQUENCE_H_
#define LITEGPU_DELEGATE_OPS_SEQUENCE_H_

// What the recurrent ops have in common. State lives in the host's variable tensors, so a reset by
// the host takes effect. Sequences are unrolled as loops are, and the products that do not depend
// on the state are done for all steps at once.

#include <vector>

#include "absl/functional/function_ref.h"
#include "delegate/lowering/node_context.h"

namespace litegpu {

struct Recurrence {
  Activation activation = Activation::kNone;
  bool time_major = false;
  // Zero for none.
  float cell_clip = 0;
  float projection_clip = 0;
};

// One direction of a recurrent op: where its inputs are.
struct Direction {
  // A position that no node has.
  static constexpr int kNoInput = 1 << 20;

  int input = 0;
  int weights = 1;  // The first of them.
  int state = 0;
  int auxiliary = kNoInput;
  int auxiliary_weights = kNoInput;
  int norms = kNoInput;
  bool backward = false;
};

// An auxiliary input without weights is the backward direction's own input.
Direction Backward(const NodeContext& node, Direction at, int an_auxiliary_weight);

// An input as [steps, batch, features], and how to give a result its layout.
class Sequence {
 public:
  Sequence(const Tensor& input, bool time_major);

  const Tensor& steps() const { return steps_; }
  Tensor InLayout(const Tensor& result) const;

 private:
  Tensor steps_;
  int rank_;
  bool time_major_;
};

// Stacks what `step` gives for each step of `inputs`, visited in either order. `state` is what
// it reads and changes.
absl::StatusOr<Tensor> Unroll(const Tensor& inputs, bool backward,
                              const std::vector<Tensor*>& state,
                              absl::FunctionRef<Tensor(const Tensor&)> step);

// `weights` is [outputs, inputs].
Tensor Dense(const Tensor& x, const Tensor& weights);

// A state as [batch, features].
Tensor ByBatch(const Tensor& state, int64_t batch);

absl::Status SetOutput(const NodeContext& node, const absl::StatusOr<Tensor>& output);
absl::Status SetBoth(const NodeContext& node, const Tensor& forward, const Tensor& backward,
                     bool merge);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_OPS_SEQUENCE_H_
