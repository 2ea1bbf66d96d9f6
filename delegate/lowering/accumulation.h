#ifndef LITEGPU_DELEGATE_LOWERING_ACCUMULATION_H_
#define LITEGPU_DELEGATE_LOWERING_ACCUMULATION_H_

#include <optional>
#include <vector>

#include "common/quantization/wide.h"
#include "delegate/lowering/fixed_point.h"

namespace litegpu {

// The operands and the ending of a sum of products. It is in integers if the activations are
// quantised, and otherwise in float, with any weights widened.
class Accumulation {
 public:
  struct Inputs {
    int data = 0;
    int weights = 1;
    int bias = 2;
    // The axis of the weights that may have a scale for each index.
    std::optional<int64_t> channel_axis = std::nullopt;
  };
  // The host's kernels differ in how they round and clamp.
  enum class Kernel { kConvolution, kFullyConnected, kBatchMatMul };

  Accumulation(const NodeContext& node, const Inputs& inputs, Activation activation,
               Kernel kernel = Kernel::kConvolution);

  Tensor Data() const;
  Tensor Weights() const;

  // Takes the product, adds the bias, applies the activation, and sets the output. `data` and
  // `weights` are views of the two above; the last axis of `weights` is that of the result.
  absl::Status Finish(const Tensor& data, const Tensor& weights, Bilinear product) const;

 private:
  bool IsInteger() const;
  bool HasBias() const;
  // Whether the host's sums have 64 bits.
  bool IsWide() const;
  Tensor WithBias(const Tensor& sums) const;
  // From the scale of the sums to the output's: one, or one for each channel.
  std::vector<double> Factors() const;
  // The terms of a sum.
  int64_t Depth(const Tensor& data, const Tensor& weights) const;
  // Bounds on the size of a sum with its bias: one, or one for each channel.
  Dims LargestSums(const Tensor& data, const Tensor& weights) const;
  // An input's view, with the largest size that its type and zero points allow.
  Bounded WithBound(const Tensor& view, int input) const;

  const NodeContext& node_;
  FixedPointNode fixed_;
  Inputs inputs_;
  Activation activation_;
  Kernel kernel_;
  bool integer_;
};

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_ACCUMULATION_H_
