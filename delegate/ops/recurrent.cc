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

constexpr int kNoInput = 1 << 20;

Tensor Dense(const Tensor& x, const Tensor& weights) {
  return MatrixProduct(x, Transpose(weights, {1, 0}));
}

// An input as [steps, batch, features], and how to give a result its layout.
class Sequence {
 public:
  Sequence(const NodeContext& node, int input)
      : steps_(node.Real(input)), rank_(steps_.rank()), time_major_(node.Flag("time_major")) {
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

absl::StatusOr<Tensor> RunRnn(const NodeContext& node, const Direction& at) {
  const Sequence sequence(node, at.input);
  Tensor inputs = Dense(sequence.steps(), node.Real(at.weights)) + node.Real(at.weights + 2);
  if (node.Has(at.auxiliary_weights))
    inputs = inputs + Dense(Sequence(node, at.auxiliary).steps(), node.Real(at.auxiliary_weights));
  RETURN_IF_ERROR(node.builder().status());
  const Tensor recurrent = node.Real(at.weights + 1);
  Tensor hidden = State(node, at.state, inputs.shape[1]);
  ASSIGN_OR_RETURN(const Tensor outputs, Unroll(inputs, at.backward, [&](const Tensor& input) {
                     return hidden = ActivateRecurrent(node, Dense(hidden, recurrent) + input);
                   }));
  RETURN_IF_ERROR(node.SetState(at.state, hidden));
  return sequence.InLayout(outputs);
}

// The gates are input, forget, cell and output. With no input gate (CIFG), it
// is one less the forget gate.
class Lstm {
 public:
  Lstm(const NodeContext& node, const Direction& at)
      : node_(node),
        at_(at),
        first_gate_(node.Has(at.weights) ? kInput : kForget),
        normalized_(node.Has(at.norms + kForget)) {}

  absl::StatusOr<Tensor> Run() {
    if (node_.Flag("diagonal_recurrent_tensors"))
      return Unsupported("diagonal recurrent weights are not supported");
    const Sequence sequence(node_, at_.input);
    Tensor inputs = Dense(sequence.steps(), AllGates(at_.weights));
    if (node_.Has(at_.auxiliary_weights + kForget))
      inputs =
          inputs + Dense(Sequence(node_, at_.auxiliary).steps(), AllGates(at_.auxiliary_weights));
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
    return gate == kCell ? ActivateRecurrent(node_, sum) : Apply(Opcode::kLogistic, sum);
  }

  Tensor Clip(const Tensor& x, absl::string_view attribute) const {
    const double limit = node_.Float(attribute);
    return limit > 0 ? Clamp(x, -limit, limit) : x;
  }

  Tensor Step(const Tensor& sums) {
    const Tensor forget = Gate(sums, kForget);
    cell_ = Clip(forget * cell_ +
                     (first_gate_ == kInput ? Gate(sums, kInput) : 1 - forget) * Gate(sums, kCell),
                 "cell_clip");
    hidden_ = Gate(sums, kOutput) * ActivateRecurrent(node_, cell_);
    if (node_.Has(at_.weights + kProjection)) {
      hidden_ = Dense(hidden_, node_.Real(at_.weights + kProjection));
      if (node_.Has(at_.weights + kProjection + 1))
        hidden_ = hidden_ + node_.Real(at_.weights + kProjection + 1);
      hidden_ = Clip(hidden_, "proj_clip");
    }
    return hidden_;
  }

  const NodeContext& node_;
  Direction at_;
  int first_gate_;
  bool normalized_;
  Tensor hidden_;
  Tensor cell_;
};

absl::StatusOr<Tensor> RunLstm(const NodeContext& node, const Direction& at) {
  return Lstm(node, at).Run();
}

absl::Status LowerRnn(NodeContext& node) {
  ASSIGN_OR_RETURN(const Tensor output, RunRnn(node, {.state = 4}));
  return node.Set(output);
}

absl::Status LowerLstm(NodeContext& node) {
  if (node.Int("kernel_type") != 0)
    return Unsupported("the basic kernel is not supported; the full one is");
  ASSIGN_OR_RETURN(const Tensor output, RunLstm(node, {.state = 18, .norms = 20}));
  return node.Set(output);
}

absl::Status LowerBidirectional(const NodeContext& node,
                                absl::StatusOr<Tensor> (*run)(const NodeContext&, const Direction&),
                                const Direction& forward, Direction backward) {
  // An auxiliary input without weights is the backward direction's own input.
  if (node.Has(backward.auxiliary) &&
      !node.Has(backward.auxiliary_weights + (run == RunLstm ? 1 : 0)))
    backward.input = backward.auxiliary;
  backward.backward = true;
  ASSIGN_OR_RETURN(const Tensor first, run(node, forward));
  ASSIGN_OR_RETURN(const Tensor second, run(node, backward));
  if (node.Flag("merge_outputs")) return node.Set(Concat({first, second}, -1));
  RETURN_IF_ERROR(node.Set(first));
  return node.Set(second, 1);
}

absl::Status LowerSvdf(NodeContext& node) {
  const Tensor features = Dense(node.Real(0), node.Real(1));
  const Tensor time_weights = node.Real(2);
  RETURN_IF_ERROR(RequireRank(features, 2));
  RETURN_IF_ERROR(RequireRank(time_weights, 2));
  const int64_t rank = node.Int("rank");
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
  return node.Set(ActivateRecurrent(node, node.Has(3) ? sums + node.Real(3) : sums));
}

}  // namespace

OpList RecurrentOps() {
  return {
      {"RNN", 24, 3, 5, kFloats, LowerRnn, "activation:activation"},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", 35, 3, 5, kFloats, LowerRnn,
       "time_major:bool activation:activation"},
      {"BIDIRECTIONAL_SEQUENCE_RNN", 46, 3, 9, kFloats,
       [](NodeContext& node) {
         return LowerBidirectional(node, RunRnn, {0, 1, 4, 9, 10}, {0, 5, 8, 9, 11});
       },
       "time_major:bool activation:activation merge_outputs:bool"},
      {"LSTM", 16, 4, 5, kReals, LowerLstm,
       "activation:activation cell_clip:f32 proj_clip:f32 kernel_type"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", 44, 4, 20, kReals, LowerLstm,
       "activation:activation cell_clip:f32 proj_clip:f32 time_major:bool "
       "asymmetric_quantize_inputs:bool diagonal_recurrent_tensors:bool"},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", 52, 3, 39, kFloats,
       [](NodeContext& node) {
         return LowerBidirectional(node, RunLstm, {0, 1, 35, 39, 40}, {0, 18, 37, 39, 44});
       },
       "activation:activation cell_clip:f32 proj_clip:f32 merge_outputs:bool time_major:bool"},
      {"SVDF", 27, 4, 5, kReals, LowerSvdf, "rank activation:activation"},
  };
}

}  // namespace litegpu
