#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kSharedWidth = 4;

struct SharedGemm {
  static constexpr char kName[] = "gemm_shared";
  static Fields<SharedGemm> Space() {
    return {{"group_x", &SharedGemm::group_x, {4, 8, 16}},
            {"group_y", &SharedGemm::group_y, {4, 8, 16}, &SharedGemm::group_x},
            {"tile_rows", &SharedGemm::tile_rows, {1, 2, 4, 8}},
            {"tile_vectors", &SharedGemm::tile_vectors, {1, 2}, &SharedGemm::tile_rows},
            {"block_k", &SharedGemm::block_k, {8, 16, 32}},
            {"split_k", &SharedGemm::splits, kSplits},
            {"dot", &SharedGemm::dot}};
  }
  static bool Applies(const Op& op) { return IsProduct(op); }

  // Packed weights are unpacked once for all the rows of a block.
  static bool Unpacks(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    return product.rows >= kLeastGemmRows && device.traits.threads_per_core >= 256 &&
           device.limits.group_size >= 256 && PrefersBricks(device) &&
           FitsBricks(product, WeightsOf(op));
  }
  static SharedGemm ForPackedWeights(const Product& product, const DeviceInfo& device) {
    SharedGemm choice = {.group_x = 16, .group_y = 16, .tile_rows = 8, .block_k = 16};
    if (device.traits.registers < 96 || choice.Blocks(product) < device.traits.cores)
      choice.tile_rows = 4;
    while (choice.group_y > 4 && RoundUp(product.rows, choice.rows()) * 3 > product.rows * 4)
      (choice.tile_rows > 4 ? choice.tile_rows : choice.group_y) /= 2;
    choice.splits = SplitsToFill(choice.Blocks(product), product.depth, device);
    return choice;
  }

  // Otherwise staging pays only for large blocks that are nearly full, and enough of them for every
  // core.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    if (Unpacks(op, device)) return true;
    const Product product = Product::Of(op);
    const SharedGemm blocking = Defaults(op, device);
    const int64_t blocks = blocking.Blocks(product);
    const int64_t used = product.batch * product.rows * product.cols;
    // Bytes that this kernel would widen are faster in gemm_register's words.
    if (CanPackAnyBytes(op) && !blocking.dot) return false;
    return device.traits.fast_shared_memory && blocking.tile_rows == 8 &&
           product.depth % kSharedWidth == 0 && product.all_depth() >= 128 &&
           blocks >= 2 * int64_t{device.traits.cores} &&
           blocks * blocking.rows() * blocking.cols() * 10 <= used * 11;
  }

  static SharedGemm Defaults(const Op& op, const DeviceInfo& device) {
    constexpr auto kBlockings = std::to_array<SharedGemm>(
        {{.group_x = 16, .group_y = 16, .tile_rows = 8, .tile_vectors = 2},
         {.group_x = 8, .group_y = 16, .tile_rows = 8, .tile_vectors = 2},
         {.group_x = 8, .group_y = 8, .tile_rows = 8, .tile_vectors = 2},
         {.group_x = 8, .group_y = 16, .tile_rows = 4, .tile_vectors = 1},
         {.group_x = 8, .group_y = 8, .tile_rows = 4, .tile_vectors = 1},
         {.group_x = 4, .group_y = 16, .tile_rows = 2, .tile_vectors = 1}});
    const Product product = Product::Of(op);
    if (Unpacks(op, device)) return ForPackedWeights(product, device);
    // The largest block that fits, is mostly used and still fills the device.
    SharedGemm chosen = kBlockings.back();
    for (SharedGemm blocking : kBlockings) {
      // Each thread holds its share of the next blocks in registers.
      blocking.block_k =
          blocking.group_x * blocking.group_y > 64 || blocking.tile_rows < 8 ? 16 : 8;
      if (int64_t{blocking.group_x} * blocking.group_y > device.limits.group_size ||
          blocking.SharedBytes(Arithmetic::kFloat) > device.limits.shared_bytes ||
          16 * blocking.tile_rows > device.traits.registers ||
          RoundUp(product.cols, blocking.cols()) * 3 > product.cols * 4)
        continue;
      chosen = blocking;
      if (blocking.Blocks(product) >= 2 * int64_t{device.traits.cores}) break;
    }
    chosen.dot = PrefersDot(op, device);
    chosen.splits =
        SplitsFor(CeilDiv(product.all_depth(), chosen.block_k),
                  MostRounds(device, chosen.Blocks(product) * chosen.group_x * chosen.group_y));
    return chosen;
  }

  int64_t rows() const { return int64_t{group_y} * tile_rows; }
  int64_t cols() const { return int64_t{group_x} * tile_vectors * kSharedWidth; }
  int64_t SharedBytes(Arithmetic type) const {
    return (rows() * (block_k + kSharedWidth) + block_k * cols()) * BitsOf(StorageOf(type)) / 8;
  }
  int64_t Blocks(const Product& product) const {
    return product.batch * CeilDiv(product.rows, rows()) * CeilDiv(product.cols, cols());
  }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    ASSIGN_OR_RETURN(const PackedProduct packed, PackedProduct::Of(given, dot, launcher.graph()));
    const Op& op = packed.op;
    const Product product = Product::Of(op);
    const Arithmetic type = SourceOf(op).type();
    const Staging staging(product, block_k, splits);
    // Unrolled, a large tile would load all its operands first, and spill.
    const bool unroll = tile_rows * tile_vectors <= 4;

    KernelWriter kernel = launcher.Kernel("gemm_shared");
    RETURN_IF_ERROR(DefineProduct(kernel, product, type, kSharedWidth, WeightSizes(op, launcher)));
    packed.DefineArithmetic(kernel, launcher.device());
    staging.Define(kernel, product);
    kernel.Define("TILE_ROWS", tile_rows);
    kernel.Define("TILE_VECTORS", tile_vectors);
    kernel.Loop("QUAD_LOOP", unroll);
    DefineSource(
        kernel, SourceOf(op),
        {.cols = product.source_cols(), .width = DividingWidth(kSharedWidth, product.depth)});
    kernel.Input(
        "weights", WeightsOf(op),
        WeightsReading(product, WeightsOf(op), kSharedWidth, /*texture=*/false, launcher.device()));
    ASSIGN_OR_RETURN(const ProductResult result,
                     ProductResult::Define(kernel, op, kSharedWidth, staging.splits,
                                           staging.split_depth, launcher));
    const int64_t quads = block_k / kSharedWidth;
    RETURN_IF_ERROR(launcher.Launch(kernel,
                                    {CeilDiv(product.cols, cols()), CeilDiv(product.rows, rows()),
                                     product.batch * staging.splits},
                                    {group_x, group_y, 1},
                                    {.flops = Flops(given),
                                     .shared_bytes = SharedBytes(type),
                                     .rounds = staging.rounds() * (unroll ? 1 : quads + 1),
                                     .hot_rounds = staging.rounds(),
                                     .inner_trips = unroll ? 0 : quads}));
    return result.Finish(launcher);
  }

  int group_x = 4;
  int group_y = 8;
  int tile_rows = 1;
  int tile_vectors = 1;
  int block_k = 8;
  int splits = 1;
  bool dot = false;
};

}  // namespace

Variant SharedGemmVariant() { return VariantOf<SharedGemm>(); }

}  // namespace litegpu
