#include "delegate/ops/sequence.h"

#include <vector>

#include "common/builder/ops/linear.h"
#include "common/builder/ops/movement.h"
#include "delegate/ops/shared.h"

namespace litegpu {

Direction Backward(const NodeContext& node, Direction at, int an_auxiliary_weight) {
  if (node.Has(at.auxiliary) && !node.Has(an_auxiliary_weight)) at.input = at.auxiliary;
  at.backward = true;
  return at;
}

Sequence::Sequence(const Tensor& input, bool time_major)
    : steps_(input), rank_(input.rank()), time_major_(time_major) {
  if (rank_ == 2) {
    steps_ = InsertAxis(steps_, 0);
  } else if (input.builder->Check(RequireRank(steps_, 3)) && !time_major_) {
    steps_ = Transpose(steps_, {1, 0, 2});
  }
}

Tensor Sequence::InLayout(const Tensor& result) const {
  if (rank_ == 2) return Take(result, 0, 0);
  return time_major_ ? result : Transpose(result, {1, 0, 2});
}

absl::StatusOr<Tensor> Unroll(const Tensor& inputs, bool backward,
                              absl::FunctionRef<Tensor(const Tensor&)> step) {
  constexpr int64_t kMostSteps = 1 << 14;
  RETURN_IF_ERROR(inputs.builder->status());
  const int64_t count = inputs.shape[0];
  if (count == 0 || count > kMostSteps)
    return Unsupported("a sequence has ", count, " steps; 1 to ", kMostSteps, " are supported");
  std::vector<Tensor> outputs(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t time = backward ? count - 1 - i : i;
    outputs[time] = step(Take(inputs, 0, time));
    RETURN_IF_ERROR(inputs.builder->status());
  }
  return Stack(outputs, 0);
}

Tensor Dense(const Tensor& x, const Tensor& weights) {
  return MatrixProduct(x, Transpose(weights, {1, 0}));
}

Tensor ByBatch(const Tensor& state, int64_t batch) {
  return Reshape(state, {batch, batch > 0 ? state.count() / batch : 0});
}

absl::Status SetOutput(const NodeContext& node, const absl::StatusOr<Tensor>& output) {
  return output.ok() ? node.Set(*output) : output.status();
}

absl::Status SetBoth(const NodeContext& node, const Tensor& forward, const Tensor& backward,
                     bool merge) {
  if (merge) return node.Set(Concat({forward, backward}, -1));
  RETURN_IF_ERROR(node.Set(forward));
  return node.Set(backward, 1);
}

}  // namespace litegpu
