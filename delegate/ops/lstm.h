#ifndef LITEGPU_DELEGATE_OPS_LSTM_H_
#define LITEGPU_DELEGATE_OPS_LSTM_H_

// What float and integer LSTMs share.

#include <algorithm>

#include "delegate/ops/sequence.h"

namespace litegpu::lstm {

// In the order of their weights. With no input gate, it is one less the forget gate.
enum Gate { kInput, kForget, kCell, kOutput };

// The positions of a direction's inputs.
struct Inputs {
  int Weights(int gate) const { return at.weights + gate; }
  int Recurrent(int gate) const { return at.weights + 4 + gate; }
  int Peephole(int gate) const {
    return gate == kCell ? Direction::kNoInput : at.weights + 8 + std::min<int>(gate, kCell);
  }
  int Bias(int gate) const { return at.weights + 11 + gate; }
  int Projection() const { return at.weights + 15; }
  int ProjectionBias() const { return at.weights + 16; }
  int Auxiliary(int gate) const { return at.auxiliary_weights + gate; }
  int Norm(int gate) const { return at.norms + gate; }
  int Hidden() const { return at.state; }
  int Cell() const { return at.state + 1; }

  Direction at;
};

// With int8 activations and weights, and an int16 cell.
absl::StatusOr<Tensor> RunIntegers(const NodeContext& node, const Recurrence& how,
                                   const Inputs& inputs);

// One step of the basic kernel, whose gates have another order: input, cell, forget and output.
struct BasicStep {
  Tensor sums;
  Tensor cell;
  Tensor hidden;
};
// With uint8 activations and weights. `joined` is the input beside the last hidden state.
BasicStep BasicIntegerStep(const NodeContext& node, const Tensor& joined);

}  // namespace litegpu::lstm

#endif  // LITEGPU_DELEGATE_OPS_LSTM_H_
