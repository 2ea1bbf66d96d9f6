#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/products/row_products.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// A product of one row as a RowProduct, if its weights are symmetric and it pairs no columns.
std::optional<Op> AsQuantisedRow(Op op) {
  if (const auto* plain = op.As<MatMul>(); plain != nullptr && plain->batch * plain->rows == 1)
    op.primitive = RowProduct{{1, plain->depth, {}}, plain->cols};
  const auto* row = op.As<RowProduct>();
  if (row == nullptr || !row->partners.empty()) return std::nullopt;
  const std::optional<QuantisedWeights> weights = PackedWeightsOfRow(op);
  return weights && weights->symmetric() ? std::optional(op) : std::nullopt;
}

struct CpuGemv {
  static constexpr char kName[] = "cpu_gemv";
  static constexpr int kVectors = 4;
  static Fields<CpuGemv> Space() { return {{"panels", &CpuGemv::panels, {1, 2, 4, 8, 16}}}; }
  static bool Applies(const Op& op) {
    return (Is<MatMul>(op) || Is<RowProduct>(op)) && AsQuantisedRow(op);
  }
  // A small product is not worth a program of its own.
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    constexpr double kLeastFlops = 1 << 17;
    return HasSerialCores(device) &&
           (Is<RowProduct>(op) || (Flops(op) >= kLeastFlops && IsConstant(WeightsOf(op), graph)));
  }
  // Each group repeats the prologue, but a few for each core even out their times.
  static CpuGemv Defaults(const Op& op, const DeviceInfo& device) {
    const int64_t all =
        op.destination.view.count() / (int64_t{kVectors} * device.traits.vector_width);
    CpuGemv choice;
    while (choice.panels < 16 && all >= int64_t{choice.panels} * 16 * device.traits.cores)
      choice.panels *= 2;
    return choice;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    const std::optional<Op> row = AsQuantisedRow(op);
    const std::optional<QuantisedWeights> weights = QuantisedWeights::Of(WeightsOf(op));
    if (!row || !weights || !HasSerialCores(device))
      return Unsupported("it needs a CPU's wide threads");
    const Product product = ProductOfRow(*row);
    const int width = device.traits.vector_width;
    const int64_t group_cols = int64_t{panels} * kVectors * width;
    const Reading stored = WeightsReading(product, WeightsOf(op), width, /*texture=*/false, device);

    KernelWriter kernel = launcher.Kernel("cpu/cpu_gemv");
    DefineRowProduct(kernel, *row, width);
    kernel.Define("GROUP_COLS", group_cols);
    kernel.Define("VECTORS", kVectors);
    kernel.Define("BITS", BitsOf(weights->steps.type));
    kernel.Define("RUN", weights->ScalesHoldFor(product.depth, product.cols) ? product.depth
                                                                             : weights->step());
    kernel.Input("scales", weights->scales, stored);
    const std::optional<KernelWriter::Addressed> packed =
        kernel.Input("steps", Expression::Load(weights->steps), stored);
    // Rows that repeat are stored once, so they would not follow each other.
    if (!packed || weights->steps.view.Repeats())
      return Unsupported("the weights cannot be repacked");
    kernel.Define("STEPS_BUFFER", packed->buffer);
    kernel.Define("steps_at", packed->macro);
    kernel.Define("PANEL", stored.panel);
    return launcher.Launch(kernel, {CeilDiv(product.cols, group_cols), 1, 1}, {1, 1, 1},
                           {.flops = Flops(op), .shared_bytes = (product.depth + 2) * 4});
  }

  int panels = 1;
};

}  // namespace

Variant CpuGemvVariant() { return VariantOf<CpuGemv>(); }

}  // namespace litegpu
