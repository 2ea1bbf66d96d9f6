#include <algorithm>

#include "common/base/integers.h"
#include "common/kernels/families.h"
#include "common/kernels/packed_dot.h"
#include "common/kernels/product.h"

namespace litegpu {

namespace {

constexpr int kTileWidth = 4;

struct Blocking {
  int64_t rows() const { return int64_t{group_y} * tile_rows; }
  int64_t cols() const { return int64_t{group_x} * tile_vectors * kTileWidth; }
  int64_t SharedBytes(int64_t depth) const {
    return (rows() * (depth + kTileWidth) + depth * cols()) * 4;
  }
  int64_t Blocks(const Product& product) const {
    return product.batch * CeilDiv(product.rows, rows()) * CeilDiv(product.cols, cols());
  }

  int group_x;
  int group_y;
  int tile_rows;
  int tile_vectors;
};

bool SharedGemmSuits(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  return device.device_class == DeviceClass::kDesktop && product.cols >= 16 && product.rows >= 16 &&
         product.taps() * product.depth >= 16;
}

Config SharedGemmDefaults(const Op& op, const DeviceInfo& device) {
  // From 128 by 128 down to 32 by 16.
  constexpr auto kBlockings = std::to_array<Blocking>({{16, 16, 8, 2},
                                                       {16, 16, 8, 1},
                                                       {16, 16, 4, 1},
                                                       {8, 16, 4, 1},
                                                       {8, 16, 2, 1},
                                                       {4, 16, 2, 1}});
  constexpr int kDepth = 16;
  const Product product = Product::Of(op);
  const int64_t wanted = 2 * int64_t{device.traits.cores};
  // The largest block that is mostly used and still fills the device.
  Blocking chosen = kBlockings.back();
  for (const Blocking& blocking : kBlockings) {
    if (int64_t{blocking.group_x} * blocking.group_y > device.limits.group_size ||
        blocking.SharedBytes(kDepth) > device.limits.shared_bytes)
      continue;
    if (RoundUp(product.cols, blocking.cols()) * 3 > product.cols * 4) continue;
    chosen = blocking;
    if (blocking.Blocks(product) >= wanted || blocking.rows() <= 32) break;
  }
  return {
      {"group_x", chosen.group_x},
      {"group_y", chosen.group_y},
      {"tile_rows", chosen.tile_rows},
      {"tile_vectors", chosen.tile_vectors},
      {"block_depth", kDepth},
      {"dot", PrefersDot(op, device)},
      {"splits", SplitsToFill(chosen.Blocks(product), 2 * wanted, product.taps() * product.depth)}};
}

absl::Status EmitSharedGemm(const Op& given, const Config& config, Scheduler& scheduler) {
  ASSIGN_OR_RETURN(const PackedProduct packed, PackIfAsked(given, config, scheduler));
  const Op& op = packed.op;
  const Product product = Product::Of(op);
  const Blocking blocking = {config.at("group_x"), config.at("group_y"), config.at("tile_rows"),
                             config.at("tile_vectors")};
  const int64_t block_depth = config.at("block_depth");
  const int64_t depth = product.taps() * product.depth;
  const int64_t split_depth = RoundUp(CeilDiv(depth, config.at("splits")), block_depth);
  const int64_t splits = CeilDiv(depth, split_depth);

  KernelWriter kernel = scheduler.Kernel("gemm_shared", config);
  kernel.Define("TILE_ROWS", blocking.tile_rows);
  kernel.Define("TILE_VECTORS", blocking.tile_vectors);
  kernel.Define("BLOCK_DEPTH", block_depth);
  // Unrolled, a large tile would load all its operands first, and spill.
  kernel.Define("QUAD_LOOP",
                blocking.tile_rows * blocking.tile_vectors > 4 ? "NO_UNROLL" : "UNROLL");
  kernel.Size("SPLIT_DEPTH", split_depth);
  ASSIGN_OR_RETURN(const std::optional<Op> total,
                   DefineProduct(scheduler, kernel, op, product,
                                 {kTileWidth, DividingWidth(kTileWidth, product.depth), 0, splits,
                                  packed.padding}));
  kernel.Include("staging");
  RETURN_IF_ERROR(scheduler.Launch(
      kernel,
      {CeilDiv(product.cols, blocking.cols()), CeilDiv(product.rows, blocking.rows()),
       product.batch * splits},
      {blocking.group_x, blocking.group_y, 1},
      {Product::Of(given).flops(), blocking.SharedBytes(block_depth), split_depth / 2}));
  return total ? scheduler.Schedule(*total) : absl::OkStatus();
}

}  // namespace

Variant SharedGemmVariant() {
  return {"gemm_shared",
          {{"group_x", {4, 8, 16}},
           {"group_y", {4, 8, 16}},
           {"tile_rows", {1, 2, 4, 8}},
           {"tile_vectors", {1, 2}},
           {"block_depth", {8, 16, 32}},
           kSplits,
           kDot},
          IsProduct,
          SharedGemmSuits,
          SharedGemmDefaults,
          EmitSharedGemm};
}

}  // namespace litegpu
