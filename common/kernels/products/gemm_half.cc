#include <cstdint>

#include "absl/status/status.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

constexpr int kHalfWidth = 4;

// The depth that is summed in float16 before it joins the float32 sums. Rounding errors grow
// with it, and the cost of the conversions shrinks.
int HalfStep(const Product& product) {
  for (const int step : {16, 12, 8}) {
    if (product.depth % step == 0) return step;
  }
  return kHalfWidth;
}

struct HalfGemm : Tiling {
  static constexpr char kName[] = "gemm_half";
  static Fields<HalfGemm> Space() {
    return {{"tile_rows", &Tiling::tile_rows, kTileRows},
            {"tile_vectors", &Tiling::tile_vectors, {1, 2, 3, 4}, &Tiling::tile_rows},
            {"group_x", &Tiling::group_x, kGroupLanes},
            {"group_y", &Tiling::group_y, kGroupTiles, &Tiling::group_x},
            {"slices", &Tiling::slices, kTileSlices, &Tiling::group_y},
            {"textures", &HalfGemm::textures}};
  }
  // A result that is kept in float32 was meant to have its range or its precision.
  static bool Applies(const Op& op) {
    if (!IsProduct(op)) return false;
    const Product product = Product::Of(op);
    return IsLoadOf(SourceOf(op), DataType::kFloat16) && WeightsOf(op).Is(Opcode::kLoad) &&
           op.destination.type == DataType::kFloat16 && product.depth % kHalfWidth == 0 &&
           product.Width(kHalfWidth) == kHalfWidth;
  }
  // With few rows, reading the weights takes all the time.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    return device.features.half_arithmetic && product.rows >= 4 && HalfStep(product) > kHalfWidth;
  }

  static HalfGemm Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    const int step = HalfStep(product);
    const bool padded = product.window && product.window->padded();
    const auto round = [&](int rows, int vectors) {
      const int sums = rows * vectors * kHalfWidth;
      return TileRound{
          .registers = sums * 3 / 2 + rows * (product.window ? 6 : 4) + 4 * vectors + 12,
          .arithmetic = sums * step / 2 + sums * 3 / 2 + (padded ? rows * step / 2 : 0),
          .loads = (rows * step / 4 + vectors * step) / 2};
    };
    return {
        ChooseTiling(product, {.step = step, .source_bytes = 2, .weight_bytes = 2, .round = round},
                     device),
        PrefersTextures(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    if (!launcher.half_storage()) return Unsupported("float16 arithmetic needs precision=fp16");
    if (textures && device.features.most_texels == 0)
      return Unsupported("the device has no textures");
    const Product product = Product::Of(op);
    const Tiling tiling = Within(product);
    const int step = HalfStep(product);

    KernelWriter kernel = launcher.Kernel("gemm_half");
    kernel.needs().half_arithmetic = true;
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, Arithmetic::kFloat, kHalfWidth, WeightSizes(op, launcher)));
    ASSIGN_OR_RETURN(const int64_t shared_bytes,
                     tiling.Define(kernel, product, kHalfWidth, step, Arithmetic::kFloat,
                                   device.limits.shared_bytes));
    constexpr auto kHalves = KernelWriter::Raw::kHalves;
    if (!kernel.RawInput("source", kHalves, SourceOf(op), DataType::kFloat16,
                         SourceReading(op, product, kHalfWidth, textures, launcher)) ||
        !kernel.RawInput("weights", kHalves, WeightsOf(op), DataType::kFloat16,
                         WeightsReading(product, kHalfWidth, textures, device)))
      return Unsupported("the operands are not stored as float16 in whole vectors");
    DefineUnsplit(kernel);
    kernel.Output(op, product.all_cols(), kHalfWidth);
    return launcher.Launch(kernel, tiling.Groups(product, kHalfWidth), tiling.group_size(),
                           TileCost(Flops(op), product, Rounds(product.depth, step), shared_bytes));
  }

  bool textures = false;
};

}  // namespace

Variant HalfGemmVariant() { return VariantOf<HalfGemm>(); }

}  // namespace litegpu
