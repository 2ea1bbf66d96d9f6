// Products on CPU drivers: cpu_gemm for PoCL's wide threads, and lanes_gemm for lavapipe's.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/cpu/wide_tile.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/tiling.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// `op` with an epilogue that ends in a lower and an upper bound, so that layers
// with no activation, RELU and RELU6 are one program.
Op WithBothBounds(Op op) {
  const Arithmetic type = op.epilogue.type();
  if (type != Arithmetic::kFloat || op.epilogue.terms().back().opcode == Opcode::kMin) return op;
  if (op.epilogue.terms().back().opcode != Opcode::kMax)
    op.epilogue = op.epilogue.Then(Opcode::kMax, Lowest(DataType::kFloat32));
  op.epilogue = op.epilogue.Then(Opcode::kMin, Highest(DataType::kFloat32));
  return op;
}

// How many taps in a row read one run of memory.
int64_t AdjacentTaps(const Op& op, const Product& product) {
  const bool dense = std::ranges::all_of(SourceOf(op).operands(), [](const Operand& operand) {
    return operand.view.dimensions().size() <= 1;
  });
  return product.window && dense && product.depth > 1 && !product.grouped &&
                 product.window->axes[2].dilation == 1
             ? product.window->axes[2].filter
             : 1;
}

// Enough for about a microsecond, while that leaves many threads.
int64_t TilesPerThread(const Product& product, int64_t tile_rows, int64_t tile_cols) {
  constexpr int64_t kThreadProducts = 1 << 17;
  constexpr int64_t kFewestThreads = 64;
  const int64_t tiles =
      product.batch * CeilDiv(product.rows, tile_rows) * CeilDiv(product.cols, tile_cols);
  return std::max<int64_t>(std::min(kThreadProducts / (tile_rows * tile_cols * product.all_depth()),
                                    tiles / kFewestThreads),
                           1);
}

// What the two variants share.
struct PanelGemm {
  template <typename T>
  static Fields<T> SpaceOf() {
    return {{"width", &T::width, kWidths},
            {"tile_rows", &T::tile_rows, kTileRows},
            {"tile_vectors", &T::tile_vectors, kTileVectors, &T::tile_rows},
            {"source_width", &T::source_width, {1, 4}},
            {"group_x", &T::group_x, kGroupLanes},
            {"group_y", &T::group_y, {1, 4, 8, 16, 32, 64}, &T::group_x},
            {"rows_first", &T::rows_first},
            {"split_k", &T::splits, kSplits},
            {"dot", &T::dot}};
  }
  static bool Applies(const Op& op) { return IsProduct(op); }

  int64_t tile_cols() const { return int64_t{tile_vectors} * width; }
  int SourceWidth(const Product& product) const {
    return DividingWidth(source_width, product.depth);
  }
  int64_t SplitDepth(const Product& product) const {
    return RoundUp(CeilDiv(product.depth, splits), SourceWidth(product));
  }

  // Defines the operands, and launches threads of `block_rows` each.
  absl::Status Launch(KernelWriter& kernel, const Op& op, double flops, int64_t block_rows,
                      Launcher& launcher) const {
    constexpr int kMostSums = 32;
    if (tile_rows * tile_vectors > kMostSums)
      return Unsupported("the tile is larger than any CPU's registers");
    const Product product = Product::Of(op);
    const int64_t split_depth = SplitDepth(product);
    const int64_t parts = CeilDiv(product.depth, split_depth);
    const int step =
        launcher.Holds("whole steps", product.depth % source_width == 0) ? source_width : 1;
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, SourceOf(op).type(), width, Specialize::kAsChosen));
    kernel.Define("TILE_ROWS", tile_rows);
    kernel.Define("TILE_VECTORS", tile_vectors);
    DefineSource(kernel, SourceOf(op), {.cols = product.source_cols(), .width = step});
    // A convolution gets one tile at all but the smallest sizes, so its panels can follow that.
    const Reading weights = Is<MatMul>(op) ? WeightsReading(product, WeightsOf(op), width,
                                                            /*texture=*/false, launcher.device())
                                           : TilePanels(product.all_cols(), width, tile_cols());
    DefinePanels(kernel, WeightsOf(op), weights, tile_cols(), launcher.device());
    const bool share = launcher.device().traits.slow_compiles;
    ASSIGN_OR_RETURN(const ProductResult result,
                     ProductResult::Define(kernel, share ? WithBothBounds(op) : op, width, parts,
                                           split_depth, launcher,
                                           /*ragged=*/share && width > 1 && tile_vectors <= 2));
    Grid tiles = {CeilDiv(product.cols, tile_cols()), CeilDiv(product.rows, block_rows),
                  product.batch * parts};
    if (rows_first) std::swap(tiles[0], tiles[1]);
    RETURN_IF_ERROR(
        launcher.Launch(kernel, {CeilDiv(tiles[0], group_x), CeilDiv(tiles[1], group_y), tiles[2]},
                        {group_x, group_y, 1},
                        {.flops = flops, .rounds = product.taps() * (split_depth / step + 2)}));
    return result.Finish(launcher);
  }

  int width = 1;
  int tile_rows = 1;
  int tile_vectors = 1;
  int source_width = 1;
  int group_x = 1;
  int group_y = 1;
  // Neighbouring threads take neighbouring rows, and so share their weights.
  bool rows_first = false;
  int splits = 1;
  bool dot = false;
};

struct CpuGemm : PanelGemm {
  static constexpr char kName[] = "cpu_gemm";
  static Fields<CpuGemm> Space() { return SpaceOf<CpuGemm>(); }
  // It finds a tap's pixels at one offset from the first tap's.
  static bool Applies(const Op& op) { return IsProduct(op) && !Product::Of(op).mirrored(); }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return HasSerialCores(device);
  }

  static CpuGemm Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    const int width = product.Width(device.traits.vector_width);
    const bool dot = device.features.cpu_dot != CpuDot::kNone && CanPack(op);
    WideTile tile = WideTile::For(device, product.rows, product.cols, width);
    // One row waits for large float weights either way, so it needs no program of its own.
    constexpr int64_t kCachedWeights = 1 << 20;
    if (product.rows == 1 && product.depth * product.cols > kCachedWeights &&
        WeightsOf(op).Is(Opcode::kLoad) && WeightsOf(op).type() == Arithmetic::kFloat) {
      tile = WideTile::For(device, 2, product.cols, width);
    }
    // Unpacking bytes takes some of the 16 registers.
    if (dot && width == 8 && device.features.cpu_dot == CpuDot::kAvx2)
      tile.rows = std::min(tile.rows, 4);
    // The larger operand streams past the smaller one, which stays in the cache.
    return {{.width = width,
             .tile_rows = tile.rows,
             .tile_vectors = tile.vectors,
             .rows_first = product.rows < product.taps() * product.cols,
             .dot = dot}};
  }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    if (!HasSerialCores(device)) return Unsupported("it needs a CPU's wide threads");
    // VNNI takes its first operand as unsigned.
    const int source_bias = device.features.cpu_dot == CpuDot::kVnni ? 128 : 0;
    ASSIGN_OR_RETURN(const PackedProduct packed,
                     PackedProduct::Of(given, dot, launcher.graph(), source_bias));
    const Product product = Product::Of(packed.op);
    const int64_t block_rows = tile_rows * TilesPerThread(product, tile_rows, tile_cols());

    KernelWriter kernel = launcher.Kernel("cpu/cpu_gemm");
    kernel.Flag("PACKED", dot);
    if (dot) {
      packed.DefinePadding(kernel);
      kernel.Define("SOURCE_BIAS", source_bias);
      kernel.Include("cpu/packed_dot");
    } else {
      packed.DefineArithmetic(kernel, device);
    }
    kernel.Size("ROWS_FIRST", rows_first ? 1 : 0);
    kernel.Size("BLOCK_ROWS", block_rows);
    kernel.Define("RUN",
                  SplitDepth(product) >= product.depth ? AdjacentTaps(packed.op, product) : 1);
    return Launch(kernel, packed.op, Flops(given), block_rows, launcher);
  }
};

struct LanesGemm : PanelGemm {
  static constexpr char kName[] = "lanes_gemm";
  static Fields<LanesGemm> Space() { return SpaceOf<LanesGemm>(); }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return HasFewThreads(device) && !HasSerialCores(device);
  }

  // A load costs a whole loop unless all lanes agree, so lanes share their weights.
  static LanesGemm Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    const int width = product.Width(4);
    // The count up to four that leaves the fewest idle in the last tile.
    const int64_t across = CeilDiv(product.cols, width);
    const auto vectors = static_cast<int>(CeilDiv(across, CeilDiv(across, 4)));
    const bool many_rows = product.rows >= 8;
    return {
        {.width = width,
         .tile_rows = product.rows >= 32 ? 4 : 1,
         .tile_vectors = many_rows ? vectors : 1,
         .source_width = 4,
         .group_x = 8,
         .rows_first = many_rows,
         .splits = SplitsFor(product.taps() * (product.depth + 2), MostRounds(device, INT32_MAX)),
         .dot = PrefersDot(op, device)}};
  }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    if (!Suits(given, launcher.graph(), launcher.device()))
      return Unsupported("it needs a CPU's lanes");
    ASSIGN_OR_RETURN(const PackedProduct packed, PackedProduct::Of(given, dot, launcher.graph()));
    KernelWriter kernel = launcher.Kernel("cpu/lanes_gemm");
    packed.DefineArithmetic(kernel, launcher.device());
    kernel.Flag("ROWS_FIRST", rows_first);
    return Launch(kernel, packed.op, Flops(given), tile_rows, launcher);
  }
};

}  // namespace

Variant CpuGemmVariant() { return VariantOf<CpuGemm>(); }
Variant LanesGemmVariant() { return VariantOf<LanesGemm>(); }

}  // namespace litegpu
