#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kQuad = 4;

// A depth that is no multiple of four is read one element at a time. If it is short, as an
// image's three channels are, its loop is unrolled, and compilers merge the loads.
int StepOf(const Product& product, bool unpacks) {
  // A word that is unpacked is four elements already.
  if (unpacks) return 1;
  if (product.depth % kQuad == 0) return kQuad;
  return product.depth < int64_t{2} * kQuad ? static_cast<int>(product.depth) : 1;
}

// `product` is `op` in words if `dot`.
TileKernel ModelOf(const Op& op, const Product& product, int width, bool dot, bool floats) {
  const int step = StepOf(product, dot && floats);
  const bool padded = product.window && product.window->padded();
  const int words = BitsOf(StorageOf(SourceOf(op).type())) / 32;
  // Narrow elements are widened, and perhaps scaled, as they are loaded.
  const auto widening = [&](const Expression& input) {
    return dot || IsLoadOf(input, DataType::kFloat32) ? 0 : static_cast<int>(input.terms().size());
  };
  const int source_work = widening(SourceOf(op)) + (padded ? 1 : 0);
  const int weight_work = widening(WeightsOf(op));
  // A row of a convolution keeps its place and its addresses, and with more taps its cursor.
  const int place_registers = !product.window       ? 0
                              : product.taps() == 1 ? 3
                              : product.mirrored()  ? 5
                                                    : 4;
  const auto round = [=](int rows, int vectors) {
    const int cols = vectors * width;
    if (dot && floats) {
      return TileRound{.registers = rows * cols + 2 * rows + cols + place_registers * rows + 18,
                       .arithmetic = kQuad * (rows * cols + 3 * (rows + cols)),
                       .loads = rows + vectors};
    }
    return TileRound{
        .registers = words * (rows * cols + rows * step + cols * (weight_work > 1 ? 3 : 1)) +
                     place_registers * rows + 14,
        .arithmetic = step * (rows * cols + rows * source_work + cols * weight_work),
        .loads = rows + step * vectors};
  };
  return {.width = width, .step = step, .round = round};
}

struct RegisterGemm : Tiling {
  static constexpr char kName[] = "gemm_register";
  static Fields<RegisterGemm> Space() {
    return {{"width", &RegisterGemm::width, kWidths},
            {"tile_rows", &Tiling::tile_rows, kTileRows},
            {"tile_vectors", &Tiling::tile_vectors, kTileVectors, &Tiling::tile_rows},
            {"group_x", &Tiling::group_x, kGroupLanes},
            {"group_y", &Tiling::group_y, kGroupTiles, &Tiling::group_x},
            {"slices", &Tiling::slices, kTileSlices, &Tiling::group_y},
            {"split_k", &RegisterGemm::splits, kSplits},
            {"dot", &RegisterGemm::dot},
            {"floats", &RegisterGemm::floats},
            {"source_texture", &Tiling::source_texture},
            {"weights_texture", &Tiling::weights_texture}};
  }
  static bool Applies(const Op& op) { return IsProduct(op); }

  static RegisterGemm Defaults(const Op& given, const DeviceInfo& device) {
    const Op op = WithMergedTaps(given);
    // A GPU multiplies floats several times as fast as int32.
    const bool floats = !device.features.fast_integer_dot && LargestByteProduct(op);
    const bool dot = CanPackAnyBytes(op);
    const Product product = ProductOfWords(op, dot);
    const int width = product.Width(kQuad);
    const TileKernel kernel = ModelOf(op, product, width, dot, floats);
    const Tiling tiling = ChooseTiling(product, kernel, device);
    const Grid groups = tiling.Groups(product, width);
    const int64_t most =
        MostRounds(device, groups[0] * groups[1] * groups[2] * tiling.group_threads());
    return {tiling, width,
            SplitsFor(product.taps() * tiling.Rounds(product.depth, kernel.step), most), dot,
            floats};
  }

  // Whether floats hold every sum of a thread, which takes `terms` of the depth in `packed`.
  bool IsExactInFloat(const Op& given, const PackedProduct& packed, int64_t terms) const {
    constexpr int64_t kLargestExact = int64_t{1} << 24;
    const std::optional<int64_t> unpacked = LargestByteProduct(given);
    if (!unpacked) return false;
    const int64_t each = dot ? int64_t{kQuad} * 128 * 128 : *unpacked;
    return std::min(terms * each, packed.largest_sum) <= kLargestExact;
  }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    const Op merged = WithMergedTaps(given);
    // Only constant weights can be packed beforehand.
    if (dot && LargestByteProduct(merged) && !IsConstant(WeightsOf(merged), launcher.graph())) {
      RegisterGemm unpacked = *this;
      unpacked.dot = false;
      return unpacked.Emit(given, launcher);
    }
    ASSIGN_OR_RETURN(const PackedProduct packed,
                     dot ? PackedProduct::OfAnyBytes(merged, launcher.graph())
                         : absl::StatusOr<PackedProduct>(PackedProduct{merged}));
    const Op& op = packed.op;
    const DeviceInfo& device = launcher.device();
    const Product product = Product::Of(op);
    const Arithmetic type = SourceOf(op).type();
    const Tiling tiling = Within(product);
    const int step = StepOf(product, dot && floats);
    const int64_t round_depth = int64_t{step} * slices;
    const int64_t split_depth = RoundUp(CeilDiv(product.depth, splits), round_depth);
    const int64_t rounds = split_depth / round_depth;

    KernelWriter kernel = launcher.Kernel("gemm_register");
    RETURN_IF_ERROR(DefineProduct(kernel, product, type, width, WeightSizes(op, launcher)));
    packed.DefineArithmetic(kernel, device);
    const bool float_sums =
        floats && IsExactInFloat(merged, packed, product.taps() * rounds * step);
    if (float_sums) kernel.needs().integer_dot = false;
    kernel.Flag("FLOAT_SUMS", float_sums);
    kernel.Define("ELEMENT_BITS", dot ? 8 : 32);
    kernel.Define("SOURCE_FLIP", packed.source_flip);
    kernel.Flag("SUMS_ROWS", packed.weights_zero_point != 0);
    if (packed.weights_zero_point != 0)
      kernel.Size("WEIGHTS_ZERO_POINT", packed.weights_zero_point);
    ASSIGN_OR_RETURN(const int64_t shared_bytes,
                     tiling.Define(kernel, product, {.type = type, .width = width, .step = step},
                                   device.limits.shared_bytes));
    DefineSource(kernel, SourceOf(op),
                 SourceReading(op, product, step == kQuad ? kQuad : 1, source_texture, launcher));
    kernel.Input("weights", WeightsOf(op),
                 WeightsReading(product, WeightsOf(op), width, weights_texture, device));
    DefineCursors(kernel, product);
    Grid groups = tiling.Groups(product, width);
    const int64_t parts = CeilDiv(product.depth, split_depth);
    groups[2] *= parts;
    ASSIGN_OR_RETURN(const ProductResult result,
                     ProductResult::Define(kernel, op, width, parts, split_depth, launcher));
    Cost cost = TileCost(Flops(given), product, rounds, shared_bytes);
    cost.modelled_time =
        ModelledTime(tiling, product, ModelOf(merged, product, width, dot, floats), device);
    RETURN_IF_ERROR(launcher.Launch(kernel, groups, tiling.group_size(), cost));
    return result.Finish(launcher);
  }

  int width = 1;
  int splits = 1;
  // Bytes are loaded in words of four along the depth.
  bool dot = false;
  // Bytes are multiplied as floats, where that is exact.
  bool floats = false;
};

}  // namespace

Variant RegisterGemmVariant() { return VariantOf<RegisterGemm>(); }

}  // namespace litegpu
