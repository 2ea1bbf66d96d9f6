#include "delegate/ops/lstm.h"

#include <vector>

#include "common/builder/ops/reduction.h"
#include "delegate/lowering/activation.h"
#include "delegate/ops/families.h"
#include "delegate/ops/shared.h"

namespace litegpu {

namespace {

using enum lstm::Gate;
using lstm::Inputs;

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

class FloatLstm {
 public:
  FloatLstm(const NodeContext& node, const Recurrence& how, const Inputs& inputs)
      : node_(node),
        how_(how),
        inputs_(inputs),
        first_gate_(node.Has(inputs.Weights(kInput)) ? kInput : kForget),
        normalized_(node.Has(inputs.Norm(kForget))) {}

  absl::StatusOr<Tensor> Run() {
    const Sequence sequence(node_.Real(inputs_.at.input), how_.time_major);
    Tensor sums = Dense(sequence.steps(), AllGates(&Inputs::Weights));
    if (node_.Has(inputs_.Auxiliary(kForget))) {
      sums = sums + Dense(Sequence(node_.Real(inputs_.at.auxiliary), how_.time_major).steps(),
                          AllGates(&Inputs::Auxiliary));
    }
    if (!normalized_) sums = sums + AllGates(&Inputs::Bias);
    RETURN_IF_ERROR(node_.builder().status());
    const Tensor recurrent = AllGates(&Inputs::Recurrent);
    hidden_ = ByBatch(node_.Real(inputs_.Hidden()), sums.shape[1]);
    cell_ = ByBatch(node_.Real(inputs_.Cell()), sums.shape[1]);
    ASSIGN_OR_RETURN(const Tensor outputs, Unroll(sums, inputs_.at.backward, {&hidden_, &cell_},
                                                  [&](const Tensor& input) {
                                                    return Step(Dense(hidden_, recurrent) + input);
                                                  }));
    RETURN_IF_ERROR(node_.SetState(inputs_.Hidden(), hidden_));
    RETURN_IF_ERROR(node_.SetState(inputs_.Cell(), cell_));
    return sequence.InLayout(outputs);
  }

 private:
  Tensor AllGates(int (Inputs::*position)(int) const) const {
    std::vector<Tensor> parts;
    for (int gate = first_gate_; gate <= kOutput; ++gate)
      parts.push_back(node_.Weights((inputs_.*position)(gate)));
    return Concat(parts, 0);
  }

  Tensor Gate(const Tensor& sums, int gate) const {
    const int64_t size = cell_.shape.back();
    Tensor sum = SliceAxis(sums, 1, (gate - first_gate_) * size, size);
    if (node_.Has(inputs_.Peephole(gate)))
      sum = sum + node_.Weights(inputs_.Peephole(gate)) * cell_;
    if (normalized_) {
      const Tensor centered = sum - Mean(sum, {1});
      sum = centered * Apply(Opcode::kRsqrt, Mean(Square(centered), {1}) + 1e-8) *
                node_.Real(inputs_.Norm(gate)) +
            node_.Real(inputs_.Bias(gate));
    }
    return gate == kCell ? ActivateRecurrent(how_.activation, sum) : Apply(Opcode::kLogistic, sum);
  }

  // In this order, NaN becomes the limit.
  static Tensor Clip(const Tensor& x, float limit) {
    return limit > 0 ? Max(Min(limit, x), -limit) : x;
  }

  Tensor Step(const Tensor& sums) {
    const Tensor forget = Gate(sums, kForget);
    cell_ = Clip(forget * cell_ +
                     (first_gate_ == kInput ? Gate(sums, kInput) : 1 - forget) * Gate(sums, kCell),
                 how_.cell_clip);
    hidden_ = Gate(sums, kOutput) * ActivateRecurrent(how_.activation, cell_);
    if (node_.Has(inputs_.Projection())) {
      hidden_ = Dense(hidden_, node_.Weights(inputs_.Projection()));
      if (node_.Has(inputs_.ProjectionBias()))
        hidden_ = hidden_ + node_.Real(inputs_.ProjectionBias());
      hidden_ = Clip(hidden_, how_.projection_clip);
    }
    return hidden_;
  }

  const NodeContext& node_;
  Recurrence how_;
  Inputs inputs_;
  int first_gate_;
  bool normalized_;
  Tensor hidden_;
  Tensor cell_;
};

absl::StatusOr<Tensor> RunLstm(const NodeContext& node, const Recurrence& how,
                               const Direction& at) {
  if (node.Info(at.input).quantized()) return lstm::RunIntegers(node, how, {at});
  return FloatLstm(node, how, {at}).Run();
}

absl::Status LowerSequenceLstm(NodeContext& node, const SequenceLstmOptions& options) {
  if (options.diagonal_recurrent_tensors)
    return Unsupported("diagonal recurrent weights are not supported");
  return SetOutput(
      node,
      RunLstm(node, {options.activation, options.time_major, options.cell_clip, options.proj_clip},
              {.state = 18, .norms = 20}));
}

lstm::BasicStep BasicFloatStep(const NodeContext& node, const Tensor& joined) {
  const Tensor sums = Finite(Dense(joined, node.Real(2)) + node.Real(3));
  const int64_t size = sums.shape.back() / 4;
  const auto gate = [&](Opcode function, int position) {
    return Apply(function, SliceAxis(sums, 1, position * size, size));
  };
  const Tensor cell = gate(Opcode::kLogistic, 0) * gate(Opcode::kTanh, 1) +
                      gate(Opcode::kLogistic, 2) * node.Real(4);
  return {sums, cell, gate(Opcode::kLogistic, 3) * Apply(Opcode::kTanh, cell)};
}

// Inputs: x, hidden state, weights, bias and cell. The last two outputs are steps on the way.
absl::Status LowerBasicLstm(NodeContext& node) {
  RETURN_IF_ERROR(RequireRank(node.Raw(0), 2));
  const Tensor joined = Concat({node.Raw(0), node.Raw(1)}, 1);
  RETURN_IF_ERROR(node.builder().status());
  const lstm::BasicStep step = node.Info(0).quantized() ? lstm::BasicIntegerStep(node, joined)
                                                        : BasicFloatStep(node, joined);
  RETURN_IF_ERROR(node.Set(step.hidden, 0));
  RETURN_IF_ERROR(node.Set(step.cell, 1));
  RETURN_IF_ERROR(node.Set(joined, 2));
  RETURN_IF_ERROR(node.Set(step.sums, 3));
  RETURN_IF_ERROR(node.SetState(1, step.hidden));
  return node.SetState(4, step.cell);
}

absl::Status LowerLstm(NodeContext& node, const LstmOptions& options) {
  constexpr int32_t kBasicKernel = 1;
  if (options.kernel_type == kBasicKernel) return LowerBasicLstm(node);
  return LowerSequenceLstm(node, {.activation = options.activation,
                                  .cell_clip = options.cell_clip,
                                  .proj_clip = options.proj_clip});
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

}  // namespace

OpList LstmOps() {
  return {
      {.op = builtin::kLstm, .max_version = 4, .types = kReals, .lower = LowerLstm},
      {.op = builtin::kUnidirectionalSequenceLstm,
       .max_version = 4,
       .types = kReals,
       .lower = LowerSequenceLstm},
      {.op = builtin::kBidirectionalSequenceLstm,
       .max_version = 3,
       .types = kFloats,
       .lower = LowerBidirectionalLstm},
  };
}

}  // namespace litegpu
