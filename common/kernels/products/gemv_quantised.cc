#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kQuantisedWidth = 4;

struct QuantisedGemv : Tiling {
  static constexpr char kName[] = "gemv_quantised";
  static Fields<QuantisedGemv> Space() {
    return {{"tile_rows", &Tiling::tile_rows, {1, 2, 3, 4, 5}},
            {"tile_vectors", &Tiling::tile_vectors, {1, 2}, &Tiling::tile_rows},
            {"group_x", &Tiling::group_x, kGroupLanes},
            {"group_y", &Tiling::group_y, kGroupTiles, &Tiling::group_x},
            {"slices", &Tiling::slices, kTileSlices, &Tiling::group_x}};
  }
  static bool Applies(const Op& op) {
    return IsProduct(op) && FitsBricks(Product::Of(op), WeightsOf(op));
  }
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    // Where no GEMM stages them, it also unpacks for many rows more cheaply than gemm_register.
    return IsConstant(WeightsOf(op), graph) && PrefersBricks(device);
  }

  static QuantisedGemv Defaults(const Op& op, const DeviceInfo& device) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Applies checks.
    const QuantisedWeights weights = *QuantisedWeights::Of(WeightsOf(op));
    const int chunk = weights.step();
    const auto round = [&](int rows, int vectors) {
      const int cols = vectors * kQuantisedWidth;
      return TileRound{.registers = 2 * rows * cols + 4 * cols + 4 * rows + 12,
                       .arithmetic = chunk * cols * (rows + 2),
                       .loads = cols + rows * chunk / 4};
    };
    const auto allows = [](const Tiling& tiling) {
      return tiling.tile_rows <= 5 && tiling.tile_vectors <= 2;
    };
    return {ChooseTiling(Product::Of(op),
                         {.step = chunk,
                          .weight_bytes = BitsOf(weights.steps.type) / 8.0,
                          .round = round,
                          .allows = allows},
                         device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Product product = Product::Of(op);
    const Tiling tiling = Within(product);
    const std::optional<QuantisedWeights> weights = QuantisedWeights::Of(WeightsOf(op));
    if (!weights || !IsConstant(WeightsOf(op), launcher.graph()))
      return Unsupported("the weights cannot be repacked");
    const int chunk = weights->step();

    KernelWriter kernel = launcher.Kernel("gemv_quantised");
    RETURN_IF_ERROR(DefineProduct(kernel, product, Arithmetic::kFloat, kQuantisedWidth,
                                  WeightSizes(op, launcher)));
    ASSIGN_OR_RETURN(
        const int64_t shared_bytes,
        tiling.Define(kernel, product, {.step = chunk}, launcher.device().limits.shared_bytes));
    kernel.Input("source", SourceOf(op), {.cols = product.depth, .width = kQuantisedWidth});
    const Reading reading = WeightsReading(product, WeightsOf(op), kQuantisedWidth,
                                           /*texture=*/false, launcher.device());
    RETURN_IF_ERROR(weights->DefineBricks(kernel, "packed_block", reading));
    weights->DefineUnpacking(kernel, reading);
    kernel.Cursor("packed_block", product.depth / BrickRows(weights->steps.type));
    kernel.Cursor("source", product.rows);
    DefineUnsplit(kernel);
    kernel.Output(op, product.all_cols(), kQuantisedWidth);
    const int64_t rounds = Rounds(product.depth, chunk);
    // The careful second pass takes one weight a round.
    if (const auto budget = launcher.device().quirks.loop_budget;
        budget && rounds * (tile_vectors * chunk + 2) > *budget / 2)
      return Unsupported("the depth is too long for this driver's loops");
    return launcher.Launch(kernel, tiling.Groups(product, kQuantisedWidth), tiling.group_size(),
                           TileCost(Flops(op), product, rounds, shared_bytes));
  }
};

}  // namespace

Variant QuantisedGemvVariant() { return VariantOf<QuantisedGemv>(); }

}  // namespace litegpu
