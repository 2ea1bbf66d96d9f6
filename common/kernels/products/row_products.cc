#include "common/kernels/products/row_products.h"

#include <cstdint>
#include <optional>

#include "common/base/integers.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

std::optional<Op> AsNormed(const Op& op) {
  if (Is<NormedProducts>(op)) return op;
  const auto* product = op.As<MatMul>();
  if (product == nullptr || product->batch != 1 || product->rows != 1) return std::nullopt;
  Op normed = op;
  normed.primitive = NormedProducts{.depth = product->depth, .sums = 0, .cols = {product->cols}};
  // Its epilogue stays where it is.
  normed.inputs = {WeightsOf(op), Expression::Result(Arithmetic::kFloat), SourceOf(op)};
  return normed;
}

}  // namespace

Reading RowProducts::Part::Stored(int width, const DeviceInfo& device) const {
  return WeightsReading(product, weights, width, /*texture=*/false, device);
}

std::optional<RowProducts> RowProducts::Of(const Op& op) {
  const std::optional<Op> normed = AsNormed(op);
  if (!normed) return std::nullopt;
  RowProducts row = {.op = *normed, .normed = *normed->As<NormedProducts>(), .parts = {}};
  for (int index = 0; index < row.normed.parts(); ++index) {
    const Product product = {
        .batch = 1, .rows = 1, .depth = row.normed.depth, .cols = row.normed.cols[index]};
    const Expression& weights = row.op.inputs[NormedProducts::weights(index)];
    const std::optional<QuantisedWeights> quantised = QuantisedWeights::Of(weights);
    if (!quantised || !FitsBricks(product, weights)) return std::nullopt;
    row.parts.push_back({index, product, weights, *quantised});
    if (quantised->steps.type != row.parts.front().quantised.steps.type) return std::nullopt;
  }
  return row;
}

int64_t RowProducts::Define(KernelWriter& kernel, int width, int64_t group_cols,
                            const DeviceInfo& device) const {
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Define("DEPTH", normed.depth);
  kernel.Define("SUMS", normed.sums);
  kernel.Define("PARTS", normed.parts());
  kernel.Flag("GATED", normed.gated);
  kernel.Define("GROUP_COLS", group_cols);
  const Reading along_row = {.cols = normed.depth, .width = width};
  if (normed.sums >= 1) kernel.Input("first", op.inputs[normed.sum(0)], along_row);
  if (normed.sums == 2)
    kernel.Formula("second", op.inputs[normed.sum(1)], along_row, /*results=*/1);
  kernel.Formula("normalised", op.inputs[normed.row()], along_row, /*results=*/2);

  int64_t groups = 0;
  for (const Part& part : parts) {
    if (normed.gated) groups = 0;
    kernel.Define(part.Named("FIRST_GROUP"), groups);
    groups += CeilDiv(part.product.cols, group_cols);
    kernel.Define(part.Named("COLS"), part.product.cols);
    kernel.Define(part.Named("OFFSET"), normed.OffsetOf(part.index));
    kernel.Input(part.Named("scales"), part.quantised.scales, part.Stored(width, device));
    kernel.Formula(part.Named("formula"), op.inputs[NormedProducts::formula(part.index)],
                   {.cols = part.product.cols, .width = width}, /*results=*/2);
  }
  kernel.Output(op, result_cols(), width);
  kernel.Include("parts/lanes");
  kernel.Include("parts/normed_row");
  return groups;
}

}  // namespace litegpu
