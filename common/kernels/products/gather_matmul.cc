#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/sliced_columns.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// The matrices are stored as one, each below the one before.
Product Stacked(const GatherMatMul& gathered) {
  return {.batch = 1,
          .rows = gathered.product.rows,
          .depth = gathered.matrices * gathered.product.depth,
          .cols = gathered.product.cols};
}

struct GatherMatMulKernel : SlicedColumns {
  static constexpr char kName[] = "gather_matmul";
  static Fields<GatherMatMulKernel> Space() {
    return {{"width", &GatherMatMulKernel::width, kWidths},
            {"lanes", &GatherMatMulKernel::lanes, {1, 4, 8, 16, 32}},
            {"slices", &GatherMatMulKernel::slices, {1, 4, 8, 16, 32}, &GatherMatMulKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<GatherMatMul>(op); }
  static GatherMatMulKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Stacked(*op.As<GatherMatMul>());
    // Single rows are few, and need more threads for each to fill a GPU.
    const bool more = product.rows == 1 && device.limits.group_size >= 128;
    return {
        {.width = product.Width(device.traits.vector_width), .lanes = 8, .slices = more ? 16 : 8}};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const GatherMatMul& gathered = *op.As<GatherMatMul>();
    const auto [batch, rows, depth, cols] = gathered.product;
    Reading weights = WeightsReading(Stacked(gathered), WeightsOf(op), width, /*texture=*/false,
                                     launcher.device());
    weights.share =
        std::min(static_cast<double>(batch) / static_cast<double>(gathered.matrices), 1.0);

    const std::optional<QuantisedWeights> quantised = QuantisedWeights::Of(WeightsOf(op));
    const bool packed = quantised && weights.bricks && width == kBrickCols &&
                        depth % quantised->step() == 0 &&
                        IsConstant(WeightsOf(op), launcher.graph());
    const int step = packed ? quantised->step() : DividingWidth(4, depth);

    KernelWriter kernel = launcher.Kernel("gather_matmul");
    kernel.Flag("PACKED", packed);
    kernel.DefineTypes(Arithmetic::kFloat, width);
    kernel.Define("STEP", step);
    kernel.Define("TILE_ROWS", rows);
    kernel.Size("MATRICES", gathered.matrices);
    kernel.Size("DEPTH", depth);
    kernel.Size("COLS", cols);
    DefineSource(kernel, SourceOf(op), {.cols = depth, .width = std::min(step, 4)});
    if (packed) {
      RETURN_IF_ERROR(quantised->DefineBricks(kernel, "blocks", weights));
      quantised->DefineUnpacking(kernel, weights);
    } else {
      kernel.Input("weights", WeightsOf(op), weights);
    }
    kernel.Input("indices", op.inputs[GatherMatMul::kIndices], {.cols = batch});
    kernel.Output(op, cols, width);
    const int64_t rounds = CeilDiv(depth, int64_t{slices} * step);
    return Launch(op, kernel, {cols, batch, 1}, rounds, launcher);
  }
};

}  // namespace

Variant GatherMatMulVariant() { return VariantOf<GatherMatMulKernel>(); }

}  // namespace litegpu
