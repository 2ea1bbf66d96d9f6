#ifndef LITEGPU_COMMON_QUANTIZATION_WIDE_H_
#define LITEGPU_COMMON_QUANTIZATION_WIDE_H_

// Sums that pass 32 bits, as those of 16-bit activations do. Only the last steps are in int64.

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/quantization/fixed_point.h"

namespace litegpu {

// Integers, and a bound on their size.
struct Bounded {
  Tensor values;
  int64_t largest;
};

// Gives int32 sums, each of products of an element of one tensor and one of the other.
using Bilinear = absl::FunctionRef<Tensor(const Tensor&, const Tensor&)>;

// `product` in int64, for sums of `depth` terms. Where int32 could overflow, it is applied to the
// operands' low and high bytes in turn.
Tensor ExactSums(Bilinear product, const Bounded& a, const Bounded& b, int64_t depth);

// int64 times one multiplier, or one for each index along the last axis. As in LiteRT, mantissas
// are cut to 15 bits, and halves round up.
Tensor RescaleShort(const Tensor& x, const std::vector<Multiplier>& multipliers);

// The same with all the bits of a double, and halves rounded away from zero. Results are int32,
// and right up to 2^16 in size; larger ones stay larger than that.
Tensor RescaleFinely(const Tensor& x, const std::vector<double>& factors);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_QUANTIZATION_WIDE_H_
