#include "common/kernels/products/row_products.h"

#include <optional>

#include "common/kernels/general/row_reductions.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

Product ProductOfRow(const Op& op) {
  const RowProduct& row = *op.As<RowProduct>();
  return {.batch = 1, .rows = 1, .depth = row.row.cols, .cols = row.cols};
}

std::optional<QuantisedWeights> PackedWeightsOfRow(const Op& op) {
  return FitsBricks(ProductOfRow(op), WeightsOf(op)) ? QuantisedWeights::Of(WeightsOf(op))
                                                     : std::nullopt;
}

void DefineRowProduct(KernelWriter& kernel, const Op& op, int width) {
  const RowProduct& product = *op.As<RowProduct>();
  const Reading along_row = {.cols = product.row.cols, .width = width};
  ByReduction terms;
  for (int i = 0; i < std::ssize(product.row.combines); ++i)
    terms.emplace(i, op.inputs[RowProduct::kFirstReduction + i]);
  DefineReductions(kernel, product.row, Arithmetic::kFloat, terms, along_row);
  kernel.Define("K", product.row.cols);
  kernel.Size("COLS", product.cols);
  kernel.Formula("source", op.inputs[RowProduct::kRow], along_row, RowReduce::kMostReductions);
  kernel.Output(op, product.cols, width);
}

}  // namespace litegpu
