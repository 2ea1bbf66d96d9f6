#include <cstdint>

#include "absl/status/status.h"
#include "common/base/status.h"
#include "common/graph/bias.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kHalfWidth = 4;
// Sums are rounded at each term, so they bear less cancelling than a stored tensor does.
constexpr double kLargestBias = 1.4;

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
  static Fields<HalfGemm> Space() { return TilingFields<HalfGemm>(); }
  // A result that is kept in float32 was meant to have its range or its precision.
  static bool Applies(const Op& op) {
    if (!IsProduct(op)) return false;
    const Product product = Product::Of(op);
    return IsLoadOf(SourceOf(op), DataType::kFloat16) && WeightsOf(op).Is(Opcode::kLoad) &&
           op.destination.type == DataType::kFloat16 && product.depth % kHalfWidth == 0 &&
           product.Width(kHalfWidth) == kHalfWidth;
  }
  // With few rows, reading the weights takes all the time.
  // A small layer takes little longer than its dispatch, and would lose precision for nothing.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    constexpr double kLeastFlops = 4e6;
    const Product product = Product::Of(op);
    return device.features.half_arithmetic && product.rows >= 4 && HalfStep(product) > kHalfWidth &&
           Flops(op) >= kLeastFlops;
  }

  static HalfGemm Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    const int step = HalfStep(product);
    const bool padded = product.window && product.window->padded();
    const auto round = [&](int rows, int vectors) {
      const int sums = rows * vectors * kHalfWidth;
      return TileRound{
          .registers = sums * 3 / 2 + rows * (product.window ? 6 : 4) + 4 * vectors + 12,
          .arithmetic = sums * step / 2 + sums * (padded ? 2 : 1),
          .loads = rows * step / 8 + vectors * step / (vectors % 2 == 0 ? 2 : 1)};
    };
    return {ChooseTiling(
        product, {.step = step, .source_bytes = 2, .weight_bytes = 2, .round = round}, device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    if (!launcher.half_storage()) return Unsupported("float16 arithmetic needs precision=fp16");
    if (!launcher.graph().policy.AllowsHalves(op.origins))
      return Unsupported("its guard has failed");
    if (BiasSize(op, launcher.graph()) > kLargestBias)
      return Unsupported("its bias cancels too much of a float16 sum");
    const Product product = Product::Of(op);
    const Tiling tiling = Within(product);
    const int step = HalfStep(product);

    KernelWriter kernel = launcher.Kernel("gemm_half");
    kernel.needs().half_arithmetic = true;
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, Arithmetic::kFloat, kHalfWidth, WeightSizes(op, launcher)));
    // Without textures, one load can bring two vectors.
    const auto halves = [&](absl::string_view name, const Expression& input, Reading reading,
                            bool wide) {
      if (wide) reading.width *= 2;
      return kernel.RawInput(name, wide ? KernelWriter::Raw::kBytes : KernelWriter::Raw::kHalves,
                             input, DataType::kFloat16, reading);
    };
    const Reading source = SourceReading(op, product, kHalfWidth, source_texture, launcher);
    const Reading weights =
        WeightsReading(product, WeightsOf(op), kHalfWidth, weights_texture, device);
    const bool wide_source =
        !source.texture && step % 8 == 0 && halves("source", SourceOf(op), source, true);
    const bool wide_weights = !weights.texture && tile_vectors % 2 == 0 && product.cols % 8 == 0 &&
                              halves("weights", WeightsOf(op), weights, true);
    if (!(wide_source || halves("source", SourceOf(op), source, false)) ||
        !(wide_weights || halves("weights", WeightsOf(op), weights, false)))
      return Unsupported("the operands are not stored as float16 in whole vectors");
    kernel.Flag("WIDE_SOURCE", wide_source);
    ASSIGN_OR_RETURN(const int64_t shared_bytes,
                     tiling.Define(kernel, product, {.step = step, .run = wide_weights ? 2 : 1},
                                   device.limits.shared_bytes));
    DefineCursors(kernel, product);
    DefineUnsplit(kernel);
    kernel.WatchHalfSums(SourceOf(op).operands().front());
    kernel.Output(op, product.all_cols(), kHalfWidth);
    return launcher.Launch(kernel, tiling.Groups(product, kHalfWidth), tiling.group_size(),
                           TileCost(Flops(op), product, Rounds(product.depth, step), shared_bytes));
  }
};

}  // namespace

Variant HalfGemmVariant() { return VariantOf<HalfGemm>(); }

}  // namespace litegpu
