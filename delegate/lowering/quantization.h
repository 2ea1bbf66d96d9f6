#ifndef LITEGPU_DELEGATE_LOWERING_QUANTIZATION_H_
#define LITEGPU_DELEGATE_LOWERING_QUANTIZATION_H_

// Between a quantised tensor's stored integers and its real numbers.

#include "common/lowering/lowering.h"

namespace litegpu {

// The parameters of a quantised tensor, if they are valid.
absl::StatusOr<Quantization> CheckedQuantization(const Subgraph& subgraph, int tensor);

// `stored` less its zero point. Readers subtract as they load.
Tensor Center(Lowering& lowering, int tensor, const Tensor& stored);

// Readers convert as they load, so the data stays narrow in memory.
Tensor Dequantize(Lowering& lowering, int tensor, const Tensor& stored);

// Rounds halves away from zero, and saturates.
Tensor Quantize(Lowering& lowering, int tensor, const Tensor& real);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_QUANTIZATION_H_
