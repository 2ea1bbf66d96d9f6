#include "delegate/ops/sequence.h"

#include <algorithm>
#include <vector>

#include "common/builder/ops/linear.h"
#include "common/builder/ops/movement.h"
#include "common/builder/ops/repeat.h"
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
                              const std::vector<Tensor*>& state,
                              absl::FunctionRef<Tensor(const Tensor&)> step) {
  GraphBuilder& builder = *inputs.builder;
  RETURN_IF_ERROR(builder.status());
  if (inputs.shape[0] == 0) return Unsupported("a sequence has 0 steps");
  const auto present = [&] {
    Tensors values(state.size());
    std::ranges::transform(state, values.begin(), [](const Tensor* one) { return *one; });
    return values;
  };
  const auto unroll = [&](const Chunk& chunk) -> absl::StatusOr<Unrolled> {
    for (size_t i = 0; i < state.size(); ++i) *state[i] = chunk.state[i];
    Tensors outputs;
    for (int64_t time = 0; time < chunk.length; ++time) {
      outputs.push_back(step(Take(chunk.streams[0], 0, time)));
      RETURN_IF_ERROR(builder.status());
    }
    return Unrolled{present(), {Stack(outputs, 0)}};
  };
  const Chunk whole = {present(), {backward ? Reverse(inputs, 0) : inputs}, inputs.shape[0]};
  ASSIGN_OR_RETURN(const Unrolled last, UnrollInChunks(builder, whole, 1, unroll));
  return backward ? Reverse(last.rows[0], 0) : last.rows[0];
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
