// Many rows times symmetric int2, int4 or int8 weights, in integer dot products.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/repeats.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// The activations along K that share a scale.
constexpr int64_t kActivationBlock = 32;

// The bytes of a quantised activation. With one, two and three, SmolLM2's logits are off by about
// 3e-2, 1.5e-4 and 2e-6 in relative L2. The host's own kernels, with a scale a row, are off by
// 0.13.
int PartsOf(const Op& op, const Graph& graph) {
  const bool fp16 = std::ranges::any_of(SourceOf(op).operands(), [&](const Operand& operand) {
    return graph.values[operand.value].narrowed;
  });
  if (!fp16) return 3;
  const bool host_quantises = std::ranges::any_of(op.origins, [&](int node) {
    return std::ranges::count(graph.dynamic_range_nodes, node) > 0;
  });
  return host_quantises ? 1 : 2;
}

// The results of quantise_blocks.kernel.
struct QuantisedRows {
  static absl::StatusOr<QuantisedRows> Of(const Op& op, int parts, Launcher& launcher) {
    constexpr int64_t kAcross = 4;
    constexpr int64_t kDown = 16;
    const Product product = Product::Of(op);
    const int64_t blocks = product.depth / kActivationBlock;
    const int64_t words = product.rows * product.depth / 4 * parts;
    QuantisedRows rows;
    rows.parts = launcher.Scratch(DataType::kInt32, words + blocks * product.rows);
    rows.parts.view = View::Dense(words);
    rows.scales = {rows.parts.value, DataType::kInt32, View(words, {{blocks * product.rows, 1}})};

    KernelWriter kernel = launcher.Kernel("quantise_blocks");
    kernel.DefineTypes(Arithmetic::kFloat, 4);
    kernel.Define("PARTS", parts);
    kernel.Size("ROWS", product.rows);
    kernel.Size("BLOCKS", blocks);
    kernel.Input("source", SourceOf(op), {.cols = product.depth, .width = 4});
    kernel.WatchRange();
    kernel.Output(Writing(rows.scales), product.rows, 1, /*ragged=*/false, "scales_");
    kernel.Output(Writing(rows.parts), 4 * product.rows, 4);
    const size_t first = launcher.dispatches().size();
    RETURN_IF_ERROR(launcher.Launch(
        kernel, {CeilDiv(blocks, kAcross), CeilDiv(product.rows, kDown), 1}, {kAcross, kDown, 1},
        {.flops = 4.0 * static_cast<double>(product.rows * product.depth), .rounds = 1}));
    rows.parts.value = rows.scales.value = SharePrepared(launcher, first, rows.parts.value);
    return rows;
  }

  Operand parts;
  Operand scales;
};

struct QuantisedGemm {
  static constexpr char kName[] = "gemm_quantised";
  static Fields<QuantisedGemm> Space() {
    using Self = QuantisedGemm;
    return {{"group_x", &Self::group_x, {4, 8, 16}},
            {"group_y", &Self::group_y, {4, 8, 16}, &Self::group_x},
            {"tile_rows", &Self::tile_rows, {1, 2, 4, 8}},
            {"tile_vectors", &Self::tile_vectors, {1, 2}, &Self::tile_rows},
            {"block_k", &Self::block_k, {32, 64, 128}},
            {"split_k", &Self::splits, kSplits}};
  }
  static bool Applies(const Op& op) {
    if (!IsProduct(op) || SourceOf(op).type() != Arithmetic::kFloat) return false;
    const Product product = Product::Of(op);
    const std::optional<QuantisedWeights> weights = QuantisedWeights::Of(WeightsOf(op));
    return weights && weights->symmetric() && FitsBricks(product, WeightsOf(op)) &&
           product.depth % kActivationBlock == 0 &&
           weights->ScalesHoldFor(kActivationBlock, product.cols);
  }
  // Three parts take three quarters of float's multiply-adds. That pays only where a dot product
  // is as quick as those, which it is not on mobile GPUs, nor on those that have tensor cores.
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    const bool as_quick = device.traits.fast_shared_memory && device.features.matrix_shapes.empty();
    return device.features.fast_integer_dot && PrefersBricks(device) &&
           Product::Of(op).rows >= kLeastGemmRows && (as_quick || PartsOf(op, graph) < 3);
  }

  static QuantisedGemm Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    const bool roomy = device.traits.registers >= 128;
    QuantisedGemm choice = {.group_x = 16, .group_y = 16, .tile_rows = roomy ? 8 : 2};
    if (device.limits.group_size < 256) choice.group_x = choice.group_y = 8;
    choice.block_k = roomy ? 128 : 32;
    // Blocks shrink until they are mostly used, and until every core has one.
    const auto too_large = [&] {
      // Split-K does that too, where its second dispatch is nothing beside the first.
      const int64_t parts = product.depth >= 4096 ? 2 : 1;
      return RoundUp(product.rows, choice.rows()) * 3 > product.rows * 4 ||
             (choice.tile_rows > 4 && choice.Blocks(product) * parts < device.traits.cores);
    };
    while (choice.tile_rows > 1 && too_large()) choice.tile_rows /= 2;
    choice.splits = SplitsToFill(choice.Blocks(product), product.depth, device);
    return choice;
  }

  int64_t rows() const { return int64_t{group_y} * tile_rows; }
  int64_t cols() const { return int64_t{group_x} * tile_vectors * 4; }
  int64_t Blocks(const Product& product) const {
    return CeilDiv(product.rows, rows()) * CeilDiv(product.cols, cols());
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    if (!device.features.integer_dot) return Unsupported("the device has no dot products");
    // V3DV spends many minutes spilling it.
    if (device.traits.registers < 64) return Unsupported("the device has too few registers");
    if (!launcher.graph().policy.allows_skipping()) return Unsupported("its guard has failed");
    const std::optional<QuantisedWeights> weights = QuantisedWeights::Of(WeightsOf(op));
    if (!weights || !IsConstant(WeightsOf(op), launcher.graph()))
      return Unsupported("the weights cannot be repacked");
    const Product product = Product::Of(op);
    const int parts = PartsOf(op, launcher.graph());
    int64_t steps = block_k / kActivationBlock;
    const int64_t step_bytes =
        rows() * (parts * kActivationBlock + 4) + cols() * (kActivationBlock + 4);
    // More would keep other groups off the core.
    const int64_t room = std::min<int64_t>(device.limits.shared_bytes, 32 << 10);
    while (steps > 1 &&
           (product.depth % (steps * kActivationBlock) != 0 || steps * step_bytes > room))
      steps /= 2;
    const Staging staging(product, steps * kActivationBlock, splits);
    ASSIGN_OR_RETURN(const QuantisedRows source, QuantisedRows::Of(op, parts, launcher));

    KernelWriter kernel = launcher.Kernel("gemm_quantised");
    kernel.needs().integer_dot = true;
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, Arithmetic::kFloat, 4, WeightSizes(op, launcher)));
    kernel.Define("BITS", BitsOf(weights->steps.type));
    kernel.Define("PARTS", parts);
    kernel.Define("STEPS", steps);
    kernel.Define("TILE_ROWS", tile_rows);
    kernel.Define("TILE_VECTORS", tile_vectors);
    kernel.Input("parts", Expression::Load(source.parts), {.cols = 4 * product.rows, .width = 4});
    kernel.Cursor("parts", 1);
    kernel.Input("part_scales", Expression::Load(source.scales), {.cols = product.rows});
    const Reading reading = WeightsReading(product, WeightsOf(op), 4, /*texture=*/false, device);
    RETURN_IF_ERROR(weights->DefineBricks(kernel, "packed_block", reading));
    kernel.Cursor("packed_block", product.depth / BrickRows(weights->steps.type));
    kernel.Input("scales", weights->scales, reading);
    ASSIGN_OR_RETURN(
        const ProductResult result,
        ProductResult::Define(kernel, op, 4, staging.splits, staging.split_depth, launcher));
    RETURN_IF_ERROR(launcher.Launch(
        kernel, {CeilDiv(product.cols, cols()), CeilDiv(product.rows, rows()), staging.splits},
        {group_x, group_y, 1},
        {.flops = Flops(op),
         .shared_bytes = steps * step_bytes,
         .rounds = staging.rounds() * (steps + 1),
         .hot_rounds = staging.rounds(),
         .inner_trips = steps > 1 ? steps : 0}));
    return result.Finish(launcher);
  }

  int group_x = 4;
  int group_y = 8;
  int tile_rows = 1;
  int tile_vectors = 1;
  int block_k = 32;
  int splits = 1;
};

}  // namespace

Variant QuantisedGemmVariant() { return VariantOf<QuantisedGemm>(); }

}  // namespace litegpu
