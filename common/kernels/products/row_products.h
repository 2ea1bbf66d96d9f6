// What the kernels of a RowProduct share.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_

#include <optional>

#include "common/kernels/products/product.h"
#include "common/kernels/products/quantised_weights.h"

namespace litegpu {

// The product of a RowProduct.
Product ProductOfRow(const Op& op);

// Its weights, if they are quantised and fit packed blocks.
std::optional<QuantisedWeights> PackedWeightsOfRow(const Op& op);

// Defines COLS, `store`, and all that parts/row_prologue.kernel expects.
void DefineRowProduct(KernelWriter& kernel, const Op& op, int width);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_
