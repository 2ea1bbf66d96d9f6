// LSTM, RNN and SVDF. State lives in the host's variable tensors, so a reset by
// the host takes effect. Sequences are unrolled, and the products that do not
// depend on the state are done for all steps at once.

#include <array>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/builder/ops/linear.h"
#include "common/builder/ops/reduction.h"
#include "delegate/lowering/activation.h"
#include "delegate/ops/families.h"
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

struct LstmOptions {
  Activation activation = Activation::kNone;
  float cell_clip = 0;
  float proj_clip = 0;
  int32_t kernel_type = 0;
  LITEGPU_FIELDS(activation, cell_clip, proj_clip, kernel_type)
};

struct SequenceLstmOptions {
  Activation activation = Activation::kNone;
  float cell_clip = 0;
  float proj_clip = 0;
  bool time_major = false;
  bool asymmetric_quantize_inputs = false;
  bool diagonal_recurrent_tensors = false;
  LITEGPU_FIELDS(activation, cell_clip, proj_clip, time_major, asymmetric_quantize_inputs,
                 diagonal_recurrent_tensors)
};

struct BidirectionalLstmOptions {
  Activation activation = Activation::kNone;
  float cell_clip = 0;
  float proj_clip = 0;
  bool merge_outputs = false;
  bool time_major = false;
  LITEGPU_FIELDS(activation, cell_clip, proj_clip, merge_outputs, time_major)
};

struct SvdfOptions {
  int32_t rank = 0;
  Activation activation = Activation::kNone;
  LITEGPU_FIELDS(rank, activation)
};

constexpr int kNoInput = 1 << 20;

Tensor Dense(const Tensor& x, const Tensor& weights) {
  return MatrixProduct(x, Transpose(weights, {1, 0}));
}

// An input as [steps, batch, features], and how to give a result its layout.
class Sequence {
 public:
  Sequence(const NodeContext& node, int input, bool time_major)
      : steps_(node.Real(input)), rank_(steps_.rank()), time_major_(time_major) {
    if (rank_ == 2) {
      steps_ = InsertAxis(steps_, 0);
    } else if (node.builder().Check(RequireRank(steps_, 3)) && !time_major_) {
      steps_ = Transpose(steps_, {1, 0, 2});
    }
  }

  const Tensor& steps() const { return steps_; }
  Tensor InLayout(const Tensor& result) const {
    return rank_ == 2 ? Take(result, 0, 0) : time_major_ ? result : Transpose(result, {1, 0, 2});
  }

 private:
  Tensor steps_;
  int rank_;
  bool time_major_;
};

// Stacks what `step` gives for each step of `inputs`, visited in either order.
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

struct Recurrence {
  Activation activation = Activation::kNone;
  bool time_major = false;
  // Zero for none.
  float cell_clip = 0;
  float projection_clip = 0;
};

// One direction of a recurrent op: where its inputs are.
struct Direction {
  int input = 0;
  int weights = 1;  // The first of them.
  int state = 0;
  int auxiliary = kNoInput;
  int auxiliary_weights = kNoInput;
  int norms = kNoInput;
  bool backward = false;
};

Tensor State(const NodeContext& node, int input, int64_t batch) {
  const Tensor state = node.Real(input);
  return Reshape(state, {batch, batch > 0 ? state.count() / batch : 0});
}

absl::StatusOr<Tensor> RunRnn(const NodeContext& node, const Recurrence& how, const Direction& at) {
  const Sequence sequence(node, at.input, how.time_major);
  Tensor inputs = Dense(sequence.steps(), node.Real(at.weights)) + node.Real(at.weights + 2);
  if (node.Has(at.auxiliary_weights))
    inputs = inputs + Dense(Sequence(node, at.auxiliary, how.time_major).steps(),
                            node.Real(at.auxiliary_weights));
  RETURN_IF_ERROR(node.builder().status());
  const Tensor recurrent = node.Real(at.weights + 1);
  Tensor hidden = State(node, at.state, inputs.shape[1]);
  ASSIGN_OR_RETURN(const Tensor outputs, Unroll(inputs, at.backward, [&](const Tensor& input) {
                     return hidden =
                                ActivateRecurrent(how.activation, Dense(hidden, recurrent) + input);
                   }));
  RETURN_IF_ERROR(node.SetState(at.state, hidden));
  return sequence.InLayout(outputs);
}

// The gates are input, forget, cell and output. With no input gate (CIFG), it
// is one less the forget gate.
class Lstm {
 public:
  Lstm(const NodeContext& node, const Recurrence& how, const Direction& at)
      : node_(node),
        how_(how),
        at_(at),
        first_gate_(node.Has(at.weights) ? kInput : kForget),
        normalized_(node.Has(at.norms + kForget)) {}

  absl::StatusOr<Tensor> Run() {
    const Sequence sequence(node_, at_.input, how_.time_major);
    Tensor inputs = Dense(sequence.steps(), AllGates(at_.weights));
    if (node_.Has(at_.auxiliary_weights + kForget))
      inputs = inputs + Dense(Sequence(node_, at_.auxiliary, how_.time_major).steps(),
                              AllGates(at_.auxiliary_weights));
    if (!normalized_) inputs = inputs + AllGates(at_.weights + kBiases);
    RETURN_IF_ERROR(node_.builder().status());
    const Tensor recurrent = AllGates(at_.weights + kRecurrent);
    hidden_ = State(node_, at_.state, inputs.shape[1]);
    cell_ = State(node_, at_.state + 1, inputs.shape[1]);
    ASSIGN_OR_RETURN(const Tensor outputs, Unroll(inputs, at_.backward, [&](const Tensor& input) {
                       return Step(Dense(hidden_, recurrent) + input);
                     }));
    RETURN_IF_ERROR(node_.SetState(at_.state, hidden_));
    RETURN_IF_ERROR(node_.SetState(at_.state + 1, cell_));
    return sequence.InLayout(outputs);
  }

 private:
  static constexpr int kInput = 0, kForget = 1, kCell = 2, kOutput = 3;
  // Where each group of weights starts, from the first.
  static constexpr int kRecurrent = 4, kPeepholes = 8, kBiases = 11, kProjection = 15;

  Tensor AllGates(int first) const {
    std::vector<Tensor> parts;
    for (int gate = first_gate_; gate <= kOutput; ++gate) parts.push_back(node_.Real(first + gate));
    return Concat(parts, 0);
  }

  Tensor Gate(const Tensor& sums, int gate) const {
    const int64_t size = cell_.shape.back();
    Tensor sum = SliceAxis(sums, 1, (gate - first_gate_) * size, size);
    const int peephole = at_.weights + kPeepholes + std::min(gate, kCell);
    if (gate != kCell && node_.Has(peephole)) sum = sum + node_.Real(peephole) * cell_;
    if (normalized_) {
      const Tensor centered = sum - Mean(sum, {1});
      sum = centered * Apply(Opcode::kRsqrt, Mean(Square(centered), {1}) + 1e-8) *
                node_.Real(at_.norms + gate) +
            node_.Real(at_.weights + kBiases + gate);
    }
    return gate == kCell ? ActivateRecurrent(how_.activation, sum) : Apply(Opcode::kLogistic, sum);
  }

  static Tensor Clip(const Tensor& x, float limit) {
    return limit > 0 ? Clamp(x, -limit, limit) : x;
  }

  Tensor Step(const Tensor& sums) {
    const Tensor forget = Gate(sums, kForget);
    cell_ = Clip(forget * cell_ +
                     (first_gate_ == kInput ? Gate(sums, kInput) : 1 - forget) * Gate(sums, kCell),
                 how_.cell_clip);
    hidden_ = Gate(sums, kOutput) * ActivateRecurrent(how_.activation, cell_);
    if (node_.Has(at_.weights + kProjection)) {
      hidden_ = Dense(hidden_, node_.Real(at_.weights + kProjection));
      if (node_.Has(at_.weights + kProjection + 1))
        hidden_ = hidden_ + node_.Real(at_.weights + kProjection + 1);
      hidden_ = Clip(hidden_, how_.projection_clip);
    }
    return hidden_;
  }

  const NodeContext& node_;
  Recurrence how_;
  Direction at_;
  int first_gate_;
  bool normalized_;
  Tensor hidden_;
  Tensor cell_;
};

absl::StatusOr<Tensor> RunLstm(const NodeContext& node, const Recurrence& how,
                               const Direction& at) {
  return Lstm(node, how, at).Run();
}

absl::Status SetOutput(const NodeContext& node, const absl::StatusOr<Tensor>& output) {
  return output.ok() ? node.Set(*output) : output.status();
}

absl::Status LowerSequenceRnn(NodeContext& node, const SequenceRnnOptions& options) {
  return SetOutput(
      node, RunRnn(node, {.activation = options.activation, .time_major = options.time_major},
                   {.state = 4}));
}

absl::Status LowerRnn(NodeContext& node, const ActivationOptions& options) {
  return LowerSequenceRnn(node, {.activation = options.activation});
}

absl::Status LowerSequenceLstm(NodeContext& node, const SequenceLstmOptions& options) {
  if (options.diagonal_recurrent_tensors)
    return Unsupported("diagonal recurrent weights are not supported");
  return SetOutput(
      node,
      RunLstm(node, {options.activation, options.time_major, options.cell_clip, options.proj_clip},
              {.state = 18, .norms = 20}));
}

absl::Status LowerLstm(NodeContext& node, const LstmOptions& options) {
  if (options.kernel_type != 0)
    return Unsupported("the basic kernel is not supported; the full one is");
  return LowerSequenceLstm(node, {.activation = options.activation,
                                  .cell_clip = options.cell_clip,
                                  .proj_clip = options.proj_clip});
}

// An auxiliary input without weights is the backward direction's own input.
Direction Backward(const NodeContext& node, Direction at, int an_auxiliary_weight) {
  if (node.Has(at.auxiliary) && !node.Has(an_auxiliary_weight)) at.input = at.auxiliary;
  at.backward = true;
  return at;
}

absl::Status SetBoth(const NodeContext& node, const Tensor& forward, const Tensor& backward,
                     bool merge) {
  if (merge) return node.Set(Concat({forward, backward}, -1));
  RETURN_IF_ERROR(node.Set(forward));
  return node.Set(backward, 1);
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

absl::Status LowerBidirectionalLstm(NodeContext& node, const BidirectionalLstmOptions& options) {
  constexpr Direction kFirst = {
      .weights = 1, .state = 35, .auxiliary = 39, .auxiliary_weights = 40};
  constexpr Direction kSecond = {
      .weights = 18, .state = 37, .auxiliary = 39, .auxiliary_weights = 44};
  const Recurrence how = {options.activation, options.time_major, options.cell_clip,
                          options.proj_clip};
  ASSIGN_OR_RETURN(const Tensor forward, RunLstm(node, how, kFirst));
  // The input gate may be absent, so the forget gate's weights tell.
  ASSIGN_OR_RETURN(const Tensor backward,
                   RunLstm(node, how, Backward(node, kSecond, kSecond.auxiliary_weights + 1)));
  return SetBoth(node, forward, backward, options.merge_outputs);
}

absl::Status LowerSvdf(NodeContext& node, const SvdfOptions& options) {
  const Tensor features = Dense(node.Real(0), node.Real(1));
  const Tensor time_weights = node.Real(2);
  RETURN_IF_ERROR(RequireRank(features, 2));
  RETURN_IF_ERROR(RequireRank(time_weights, 2));
  const int64_t rank = options.rank;
  const int64_t memory = time_weights.shape[1];
  if (rank <= 0 || memory == 0) return Invalid("the rank and the memory size must be positive");
  const Tensor history =
      Concat({SliceAxis(Reshape(node.Real(4), Join(features.shape, {memory})), 2, 1, memory - 1),
              InsertAxis(features, 2)},
             2);
  RETURN_IF_ERROR(node.SetState(4, history));
  const Shape shape = {features.shape[0], features.shape[1] / rank};
  const Tensor sums = Reshape(
      ReduceAxes(Reshape(history * time_weights, Join(shape, {rank * memory})), Combine::kSum, {2}),
      shape);
  return node.Set(ActivateRecurrent(options.activation, node.Has(3) ? sums + node.Real(3) : sums));
}

}  // namespace

OpList RecurrentOps() {
  return {
      {.op = builtin::kRnn,
       .max_version = 3,
       .least_inputs = 5,
       .types = kFloats,
       .lower = LowerRnn},
      {.op = builtin::kUnidirectionalSequenceRnn,
       .max_version = 3,
       .least_inputs = 5,
       .types = kFloats,
       .lower = LowerSequenceRnn},
      {.op = builtin::kBidirectionalSequenceRnn,
       .max_version = 3,
       .least_inputs = 9,
       .types = kFloats,
       .lower = LowerBidirectionalRnn},
      {.op = builtin::kLstm,
       .max_version = 4,
       .least_inputs = 5,
       .types = kReals,
       .lower = LowerLstm},
      {.op = builtin::kUnidirectionalSequenceLstm,
       .max_version = 4,
       .least_inputs = 20,
       .types = kReals,
       .lower = LowerSequenceLstm},
      {.op = builtin::kBidirectionalSequenceLstm,
       .max_version = 3,
       .least_inputs = 39,
       .types = kFloats,
       .lower = LowerBidirectionalLstm},
      {.op = builtin::kSvdf,
       .max_version = 4,
       .least_inputs = 5,
       .types = kReals,
       .lower = LowerSvdf},
  };
}

}  // namespace litegpu
