#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

struct GatedProductKernel {
  static constexpr char kName[] = "gated_product";
  static Fields<GatedProductKernel> Space() {
    return {{"width", &GatedProductKernel::width, kWidths},
            {"lanes", &GatedProductKernel::lanes, {1, 2, 4, 8, 16}},
            {"slices",
             &GatedProductKernel::slices,
             {1, 4, 8, 16, 32, 64, 128},
             &GatedProductKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<GatedProduct>(op); }
  // Each row reads all the weights. A larger product gains more from tiles, or from a kernel for
  // its weights' type, than from two dispatches less.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    constexpr int64_t kMostWork = 1 << 22;
    const MatMul& product = op.As<GatedProduct>()->product;
    return product.rows * product.depth * product.cols <= kMostWork &&
           CeilDiv(product.depth, Defaults(op, device).slices) <= MostRounds(device, 1);
  }
  static GatedProductKernel Defaults(const Op& op, const DeviceInfo& device) {
    const GatedProduct& gated = *op.As<GatedProduct>();
    const int width = DividingWidth(VectorWidth(device, gated.gate_cols()), gated.gate_cols());
    const int64_t threads = device.limits.group_size >= 256 ? 256 : 64;
    const int64_t slices =
        std::clamp<int64_t>(CeilPowerOfTwo(gated.product.depth / 4), 8, threads / 4);
    return {.width = width, .lanes = 4, .slices = static_cast<int>(slices)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum GatedProduct::Input;
    const GatedProduct& gated = *op.As<GatedProduct>();
    const auto [batch, rows, depth, all_cols] = gated.product;
    const int64_t cols = gated.gate_cols();
    // Each gate starts at a whole vector.
    const Reading cell = {.cols = cols, .width = DividingWidth(width, cols)};
    const int64_t group_cols = int64_t{lanes} * cell.width;

    KernelWriter kernel = launcher.Kernel("gated_product");
    kernel.DefineTypes(Arithmetic::kFloat, cell.width);
    kernel.Define("GATES", gated.gates);
    kernel.Flag("HAS_STATE", op.state.has_value());
    kernel.Define("SLICES", slices);
    kernel.Size("K", depth, Specialize::kAlways);
    kernel.Size("COLS", cols, Specialize::kAlways);
    kernel.Input("source", op.inputs[kSource], {.cols = depth});
    kernel.Input(
        "weights", op.inputs[kWeights],
        WeightsReading({.batch = batch, .rows = rows, .depth = depth, .cols = all_cols},
                       op.inputs[kWeights], cell.width, /*texture=*/false, launcher.device()));
    kernel.Formula("gate", op.inputs[kGates], {.cols = all_cols, .width = cell.width},
                   /*results=*/1);
    kernel.Formula("result", op.inputs[kOutput], cell, gated.gates + (op.state ? 1 : 0));
    if (op.state) {
      kernel.Formula("state", op.inputs[kState], cell, gated.gates);
      Op storing = op;
      storing.destination = *op.state;
      kernel.Output(storing, cols, cell.width, /*ragged=*/false, "state_");
    }
    kernel.Output(op, cols, cell.width);
    return launcher.Launch(kernel, {CeilDiv(cols, group_cols), rows, 1}, {lanes, slices, 1},
                           {.flops = Flops(op),
                            .shared_bytes = group_cols * slices * 4,
                            .rounds = CeilDiv(depth, slices) + int64_t{2} * cell.width});
  }

  int width = 1;
  int lanes = 4;
  int slices = 8;
};

}  // namespace

Variant GatedProductVariant() { return VariantOf<GatedProductKernel>(); }

}  // namespace litegpu
