// RNN and SVDF.

#include "common/builder/ops/reduction.h"
#include "delegate/lowering/fixed_point.h"
#include "delegate/ops/families.h"
#include "delegate/ops/sequence.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

struct SequenceRnnOptions {
  bool time_major = false;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(time_major, activation)
};

struct BidirectionalRnnOptions {
  bool time_major = false;
  Activation activation = Activation::kNone;
  bool merge_outputs = false;
  LITEGPU_FIELDS(time_major, activation, merge_outputs)
};

struct SvdfOptions {
  int32_t rank = 0;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(rank, activation)
};

absl::StatusOr<Tensor> RunRnn(const NodeContext& node, const Recurrence& how, const Direction& at) {
  const Sequence sequence(node.Real(at.input), how.time_major);
  Tensor inputs = Dense(sequence.steps(), node.Weights(at.weights)) + node.Real(at.weights + 2);
  if (node.Has(at.auxiliary_weights))
    inputs = inputs + Dense(Sequence(node.Real(at.auxiliary), how.time_major).steps(),
                            node.Weights(at.auxiliary_weights));
  RETURN_IF_ERROR(node.builder().status());
  const Tensor recurrent = node.Weights(at.weights + 1);
  Tensor hidden = ByBatch(node.Real(at.state), inputs.shape[1]);
  ASSIGN_OR_RETURN(
      const Tensor outputs, Unroll(inputs, at.backward, {&hidden}, [&](const Tensor& input) {
        return hidden = ActivateRecurrent(how.activation, Dense(hidden, recurrent) + input);
      }));
  RETURN_IF_ERROR(node.SetState(at.state, hidden));
  return sequence.InLayout(outputs);
}

absl::Status LowerSequenceRnn(NodeContext& node, const SequenceRnnOptions& options) {
  return SetOutput(
      node, RunRnn(node, {.activation = options.activation, .time_major = options.time_major},
                   {.state = 4}));
}

absl::Status LowerRnn(NodeContext& node, const ActivationOptions& options) {
  return LowerSequenceRnn(node, {.activation = options.activation});
}

absl::Status LowerBidirectionalRnn(NodeContext& node, const BidirectionalRnnOptions& options) {
  constexpr Direction kFirst = {.weights = 1, .state = 4, .auxiliary = 9, .auxiliary_weights = 10};
  constexpr Direction kSecond = {.weights = 5, .state = 8, .auxiliary = 9, .auxiliary_weights = 11};
  const Recurrence how = {.activation = options.activation, .time_major = options.time_major};
  ASSIGN_OR_RETURN(const Tensor forward, RunRnn(node, how, kFirst));
  ASSIGN_OR_RETURN(const Tensor backward,
                   RunRnn(node, how, Backward(node, kSecond, kSecond.auxiliary_weights)));
  return SetBoth(node, forward, backward, options.merge_outputs);
}

// Adds `features` to the history in the node's state, and gives each unit's weighted sum of it.
absl::StatusOr<Tensor> FilterHistory(const NodeContext& node, const Tensor& state,
                                     const Tensor& features, const Tensor& weights, int64_t rank) {
  RETURN_IF_ERROR(RequireRank(features, 2));
  RETURN_IF_ERROR(RequireRank(weights, 2));
  const int64_t memory = weights.shape[1];
  if (rank <= 0 || memory == 0) return Invalid("the rank and the memory size must be positive");
  const Tensor history =
      Concat({SliceAxis(Reshape(state, Join(features.shape, {memory})), 2, 1, memory - 1),
              InsertAxis(features, 2)},
             2);
  RETURN_IF_ERROR(node.SetState(4, history));
  const Shape shape = {features.shape[0], features.shape[1] / rank};
  return Reshape(
      ReduceAxes(Reshape(history * weights, Join(shape, {rank * memory})), Combine::kSum, {2}),
      shape);
}

// The host's kernel leaves the activation to the output's range.
absl::Status LowerIntegerSvdf(NodeContext& node, const SvdfOptions& options) {
  const FixedPointNode fixed(node);
  const Tensor state = node.Indices(4);
  const Tensor features = Rescale(Dense(fixed.Centered(0), node.Indices(1)),
                                  fixed.Scale(0) * fixed.Scale(1) / fixed.Scale(4));
  ASSIGN_OR_RETURN(const Tensor sums, FilterHistory(node, state, Saturate(features, state.type),
                                                    node.Indices(2), options.rank));
  return fixed.Finish(Rescale(node.Has(3) ? sums + node.Indices(3) : sums,
                              fixed.Scale(4) * fixed.Scale(2) / fixed.OutputScale()));
}

absl::Status LowerSvdf(NodeContext& node, const SvdfOptions& options) {
  if (FixedPointNode::Applies(node, 3)) return LowerIntegerSvdf(node, options);
  ASSIGN_OR_RETURN(const Tensor sums,
                   FilterHistory(node, node.Real(4), Dense(node.Real(0), node.Weights(1)),
                                 node.Weights(2), options.rank));
  return node.Set(ActivateRecurrent(options.activation, node.Has(3) ? sums + node.Real(3) : sums));
}

}  // namespace

OpList RecurrentOps() {
  return {
      {.op = builtin::kRnn, .max_version = 3, .types = kFloats, .lower = LowerRnn},
      {.op = builtin::kUnidirectionalSequenceRnn,
       .max_version = 3,
       .types = kFloats,
       .lower = LowerSequenceRnn},
      {.op = builtin::kBidirectionalSequenceRnn,
       .max_version = 3,
       .types = kFloats,
       .lower = LowerBidirectionalRnn},
      {.op = builtin::kSvdf, .max_version = 4, .types = kReals, .lower = LowerSvdf},
  };
}

}  // namespace litegpu
