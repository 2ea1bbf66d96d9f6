#include <algorithm>

#include "common/base/integers.h"
#include "common/kernels/families.h"
#include "common/kernels/packed_dot.h"
#include "common/kernels/product.h"

namespace litegpu {

namespace {

int WidthFor(const Product& product, int widest) {
  if (product.grouped) return DividingWidth(widest, product.cols);
  // Weights are padded to whole vectors, so only the stores are ragged.
  const auto width = static_cast<int>(std::min<int64_t>(widest, CeilPowerOfTwo(product.cols)));
  return width == 2 ? 4 : width;
}

// The count up to `most` that leaves the fewest idle in the last tile.
int EvenTile(int64_t count, int most) {
  return static_cast<int>(CeilDiv(count, CeilDiv(count, most)));
}

Config WideDefaults(const Op& op, const Product& product, const DeviceInfo& device) {
  const int width = WidthFor(product, device.traits.vector_width);
  WideTile tile = WideTile::For(device, product.rows, product.cols, width);
  // One row waits for large float weights either way, so it needs no program of its own.
  constexpr int64_t kCachedWeights = 1 << 20;
  if (product.rows == 1 && product.depth * product.cols > kCachedWeights &&
      op.inputs[1].Is(Opcode::kLoad) && op.inputs[1].type() == Arithmetic::kFloat) {
    tile = WideTile::For(device, 2, int64_t{2} * width, width);
  }
  // Unpacking bytes takes some of the 16 registers.
  if (width == 8 && device.features.cpu_dot == CpuDot::kAvx2 && PrefersDot(op, device) != 0)
    tile.rows = std::min(tile.rows, 4);
  const auto [rows, vectors] = tile;
  // The larger operand streams past the smaller one, which stays in the cache.
  const bool rows_first = product.rows < product.taps() * product.cols;
  return {
      {"width", width}, {"tile_rows", rows}, {"tile_vectors", vectors},         {"source_width", 1},
      {"group_x", 1},   {"group_y", 1},      {"rows_first", rows_first ? 1 : 0}};
}

// A load costs a whole loop unless all lanes agree, so lanes share their weights.
Config LaneDefaults(const Product& product) {
  const int width = WidthFor(product, 4);
  const int vectors = EvenTile(CeilDiv(product.cols, width), 4);
  const bool many_rows = product.rows >= 8;
  return {{"width", width},
          {"tile_rows", product.rows >= 32 ? 4 : 1},
          {"tile_vectors", many_rows ? vectors : 1},
          {"source_width", 4},
          {"group_x", 8},
          {"group_y", 1},
          {"rows_first", many_rows ? 1 : 0}};
}

Config GpuDefaults(const Product& product, const DeviceInfo& device) {
  const int width = WidthFor(product, 4);
  const int64_t vectors = CeilDiv(product.cols, width);
  const int64_t wanted = 512 * int64_t{device.traits.cores};
  const int tile_vectors = vectors % 2 == 0 ? 2 : 1;
  const int64_t threads = product.batch * product.rows * (vectors / tile_vectors);
  const int rows = threads >= 4 * wanted ? 4 : threads >= wanted ? 2 : 1;
  const auto group_x =
      static_cast<int>(std::min<int64_t>(8, CeilPowerOfTwo(vectors / tile_vectors)));
  return {{"width", width},
          {"tile_rows", rows},
          {"tile_vectors", tile_vectors},
          {"source_width", 4},
          {"group_x", group_x},
          {"group_y", 64 / group_x},
          {"rows_first", 0},
          {"splits", SplitsToFill(threads / rows, wanted / 2, product.depth)}};
}

Config RegisterGemmDefaults(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  Config config = HasWideThreads(device) ? WideDefaults(op, product, device)
                  : IsCpu(device)        ? LaneDefaults(product)
                                         : GpuDefaults(product, device);
  int& splits = config.try_emplace("splits", 1).first->second;
  for (const int more : kSplits.values) {
    if (device.quirks.loop_budget.value_or(0) > 0 &&
        product.taps() * (product.depth / splits + 2) > device.quirks.loop_budget.value_or(0) / 4)
      splits = std::max(splits, more);
  }
  config["dot"] = PrefersDot(op, device);
  return config;
}

// How many taps in a row read one run of memory.
int64_t AdjacentTaps(const Op& op, const Product& product) {
  const bool dense = std::ranges::all_of(op.inputs[0].operands(), [](const Operand& operand) {
    return operand.view.digits().size() <= 1;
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
  return std::max<int64_t>(
      std::min(kThreadProducts / (tile_rows * tile_cols * product.taps() * product.depth),
               tiles / kFewestThreads),
      1);
}

absl::Status EmitRegisterGemm(const Op& given, const Config& config, Scheduler& scheduler) {
  ASSIGN_OR_RETURN(const PackedProduct packed, PackIfAsked(given, config, scheduler));
  const Op& op = packed.op;
  const Product product = Product::Of(op);
  const int width = config.at("width");
  const int64_t tile_rows = config.at("tile_rows");
  const int64_t tile_cols = int64_t{config.at("tile_vectors")} * width;
  const int source_width = DividingWidth(config.at("source_width"), product.depth);
  const int64_t split_depth = RoundUp(CeilDiv(product.depth, config.at("splits")), source_width);
  const int64_t splits = CeilDiv(product.depth, split_depth);
  constexpr int64_t kMostSums = 32;
  if (tile_rows * config.at("tile_vectors") > kMostSums)
    return Unsupported("the tile is larger than any device's registers");
  const bool rows_first = config.at("rows_first") != 0;
  const bool wide = HasWideThreads(scheduler.device());

  KernelWriter kernel = scheduler.Kernel("gemm_register", config);
  kernel.Define("TILE_ROWS", tile_rows);
  kernel.Define("TILE_VECTORS", tile_cols / width);
  kernel.Size("ROWS_FIRST", rows_first ? 1 : 0, wide ? -1 : config.at("rows_first"));

  kernel.Define("RUN", splits == 1 ? AdjacentTaps(op, product) : 1);
  const int64_t block_rows = tile_rows * (wide ? TilesPerThread(product, tile_rows, tile_cols) : 1);
  kernel.Size("BLOCK_ROWS", block_rows, wide ? 0 : block_rows);
  kernel.Size("SPLIT_DEPTH", splits > 1 ? split_depth : 0, 0);
  // A CPU thread walks down its own panel; a GPU's threads read across a row.
  ASSIGN_OR_RETURN(const std::optional<Op> total,
                   DefineProduct(scheduler, kernel, op, product,
                                 {width, source_width, IsCpu(scheduler.device()) ? tile_cols : 0,
                                  splits, packed.padding}));

  Grid tiles = {CeilDiv(product.cols, tile_cols), CeilDiv(product.rows, block_rows),
                product.batch * splits};
  if (rows_first) std::swap(tiles[0], tiles[1]);
  const Grid group = {config.at("group_x"), config.at("group_y"), 1};
  RETURN_IF_ERROR(scheduler.Launch(
      kernel, {CeilDiv(tiles[0], group[0]), CeilDiv(tiles[1], group[1]), tiles[2]}, group,
      {.flops = Product::Of(given).flops(),
       .rounds = product.taps() * (split_depth / source_width + 2)}));
  return total ? scheduler.Schedule(*total) : absl::OkStatus();
}

}  // namespace

Variant RegisterGemmVariant() {
  return {"gemm_register",
          {kWidths,
           {"tile_rows", {1, 2, 3, 4, 5, 6, 7, 8, 12}},
           {"tile_vectors", {1, 2, 3, 4, 5, 6, 7, 8}},
           {"source_width", {1, 4}},
           {"group_x", {1, 2, 4, 8, 16, 32}},
           {"group_y", {1, 4, 8, 16, 32, 64}},
           {"rows_first", {0, 1}},
           kSplits,
           kDot},
          IsProduct,
          AlwaysSuits,
          RegisterGemmDefaults,
          EmitRegisterGemm};
}

}  // namespace litegpu
