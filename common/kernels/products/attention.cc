#include "common/kernels/products/attention.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

struct AttentionKernel : AttentionTiling {
  static constexpr char kName[] = "attention";
  static Fields<AttentionKernel> Space() {
    return {
        {"width", &AttentionTiling::width, kWidths},
        {"tile_rows", &AttentionTiling::tile_rows, kAttentionRows},
        {"key_vectors", &AttentionTiling::key_vectors, kKeyVectors, &AttentionTiling::tile_rows},
        {"lanes", &AttentionKernel::lanes, {1, 4, 8, 16}},
        {"group_y", &AttentionKernel::group_y, {1, 4, 8, 16}, &AttentionKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<Attention>(op); }
  // With few registers or few queries, the plain products share their loads better.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const Attention& attention = *op.As<Attention>();
    return !HasFewThreads(device) && attention.scores.rows >= 4 && device.traits.registers >= 64 &&
           attention.cols <= 256;
  }
  static AttentionKernel Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const int lanes = cols > 32 ? 16 : 8;
    const int64_t threads = scores.batch * scores.rows * lanes;
    const bool plenty = threads >= int64_t{device.traits.cores} * device.traits.threads_per_core;
    const int group_threads = std::max(64, device.features.subgroup_size);
    return {{.width = 4,
             .tile_rows = plenty && cols <= 128 && device.traits.registers >= 96 ? 4 : 2,
             .key_vectors = 1},
            lanes,
            group_threads / lanes};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const MatMul& scores = op.As<Attention>()->scores;
    const int source_width = DividingWidth(4, scores.depth);
    const int64_t group_rows = int64_t{group_y} * tile_rows;
    const int64_t block_keys = int64_t{lanes} * width * key_vectors;
    KernelWriter kernel = launcher.Kernel("attention");
    RETURN_IF_ERROR(Define(kernel, op, lanes, source_width));
    kernel.Flag("ALONE", false);
    const int64_t blocks = CeilDiv(scores.cols, block_keys);
    const int64_t depth_trips = scores.depth / source_width;
    const int64_t key_trips = block_keys / width;
    const bool skips = Skips(op, lanes);
    const int64_t search_rounds = skips ? depth_trips + blocks * key_vectors + group_y : 0;
    const int64_t votes = skips ? int64_t{2} * lanes * group_y : 0;
    return launcher.Launch(
        kernel, {1, CeilDiv(scores.rows, group_rows), scores.batch}, {lanes, group_y, 1},
        {.flops = Flops(op),
         .shared_bytes = (group_rows * (block_keys + width + lanes + 1) + votes) * 4,
         .rounds = search_rounds + blocks * (depth_trips + key_trips + 2),
         .hot_rounds = blocks,
         .inner_trips = std::max(depth_trips, key_trips)});
  }

  int lanes = 4;
  int group_y = 8;
};

}  // namespace

std::optional<Expression> KeysByDepth(const Op& op, int width) {
  const auto [batch, rows, depth, cols] = op.As<Attention>()->scores;
  std::optional<Expression> keys =
      Transposed(op.inputs[Attention::kKeys], {batch, rows, depth, cols});
  const auto aligned = [&, depth = depth](const Operand& operand) {
    return InPlace(operand, depth).Aligned(width);
  };
  return keys && depth % width == 0 && std::ranges::all_of(keys->operands(), aligned)
             ? keys
             : std::nullopt;
}

void DefineMasking(KernelWriter& kernel) {
  kernel.Define("RANGE_BOUND", absl::StrCat(static_cast<int>(kKnownRange), ".0f"));
}

bool AttentionTiling::Skips(const Op& op, int lanes) const {
  const auto& [scores, cols, may_skip] = *op.As<Attention>();
  return may_skip && scores.cols > int64_t{lanes} * width * key_vectors;
}

absl::Status AttentionTiling::Define(KernelWriter& kernel, const Op& op, int lanes,
                                     int source_width) const {
  // Past this many vectors of sums, a thread would spill.
  constexpr int64_t kMostSums = 32;
  const auto& [scores, cols, may_skip] = *op.As<Attention>();
  const int64_t value_vectors = CeilDiv(cols, int64_t{lanes} * width);
  if (value_vectors * tile_rows > kMostSums)
    return Unsupported("the values are too wide for this tile");
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Define("SOURCE_WIDTH", source_width);
  kernel.Define("SourceVector", TypeName(Arithmetic::kFloat, source_width));
  kernel.Define("TILE_ROWS", tile_rows);
  kernel.Define("KEY_VECTORS", key_vectors);
  kernel.Define("VALUE_VECTORS", value_vectors);
  kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
  kernel.Size("ROWS", scores.rows);
  kernel.Size("HEAD_DIM", scores.depth);
  kernel.Size("KEYS", scores.cols);
  kernel.Size("COLS", cols);
  const Reading by_key = {.cols = scores.cols, .width = width};
  kernel.Input("queries", op.inputs[Attention::kQueries],
               {.cols = scores.depth, .width = source_width});
  const std::optional<Expression> by_depth =
      source_width > 1 ? KeysByDepth(op, source_width) : std::nullopt;
  kernel.Flag("KEYS_BY_ROW", by_depth.has_value());
  if (by_depth) {
    kernel.Input("keys", *by_depth, {.cols = scores.depth, .width = source_width});
  } else {
    kernel.Input("keys", op.inputs[Attention::kKeys], by_key);
  }
  kernel.Formula("score", op.inputs[Attention::kFormula], by_key, /*results=*/1);
  kernel.Input("values", op.inputs[Attention::kValues], {.cols = cols, .width = width});
  kernel.Cursor("queries", 1);
  kernel.Cursor("keys", by_depth ? 1 : scores.depth);
  kernel.Cursor("values", scores.cols);
  kernel.Flag("SKIPS", Skips(op, lanes));
  if (Skips(op, lanes)) {
    DefineMasking(kernel);
    kernel.WatchRange();
  }
  kernel.Output(op, cols, width);
  return absl::OkStatus();
}

Variant AttentionVariant() { return VariantOf<AttentionKernel>(); }

}  // namespace litegpu
