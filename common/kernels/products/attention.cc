#include "common/kernels/products/attention.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/repeats.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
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
        {"lanes", &AttentionKernel::lanes, {1, 4, 8, 16, 32, 64}},
        {"group_y", &AttentionKernel::group_y, {1, 2, 4, 8, 16}, &AttentionKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<Attention>(op); }
  // With few registers or few queries, the plain products share their loads better, unless the
  // scores are too many for any cache.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    constexpr int64_t kMostStoredScores = 1 << 22;
    const MatMul& scores = op.As<Attention>()->scores;
    return scores.rows >= 4 && (device.traits.registers >= 64 ||
                                scores.batch * scores.rows * scores.cols > kMostStoredScores);
  }
  static AttentionKernel Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    // Wide heads take more lanes, so that a thread keeps few vectors of each query's result.
    const int64_t lane_cols = device.traits.registers >= 96 ? 16 : 8;
    const auto lanes = static_cast<int>(
        std::clamp<int64_t>(CeilPowerOfTwo(CeilDiv(cols, lane_cols)), cols > 32 ? 16 : 8, 64));
    const int64_t threads = scores.batch * scores.rows * lanes;
    const bool plenty = threads >= int64_t{device.traits.cores} * device.traits.threads_per_core;
    const int group_threads = std::max(64, device.features.subgroup_size);
    const int rows = device.traits.registers < 64                                            ? 1
                     : plenty && cols <= int64_t{8} * lanes && device.traits.registers >= 96 ? 4
                                                                                             : 2;
    return {{.width = 4, .tile_rows = rows, .key_vectors = 1},
            lanes,
            std::clamp(group_threads / lanes, lanes < 64 ? 4 : 2, 16)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const MatMul& scores = op.As<Attention>()->scores;
    const int source_width = DividingWidth(4, scores.depth);
    const int64_t group_rows = int64_t{group_y} * tile_rows;
    const int64_t block_keys = int64_t{lanes} * width * key_vectors;
    KernelWriter kernel = launcher.Kernel("attention");
    RETURN_IF_ERROR(Define(kernel, op, lanes, source_width, launcher));
    kernel.Flag("ALONE", false);
    const int64_t blocks = CeilDiv(scores.cols, block_keys);
    const int64_t depth_steps = scores.depth / source_width;
    const int64_t key_steps = block_keys / width;
    return launcher.Launch(kernel, {1, CeilDiv(scores.rows, group_rows), scores.batch},
                           {lanes, group_y, 1},
                           {.flops = Flops(op),
                            .shared_bytes = (group_rows * (block_keys + width + lanes + 1) + 4) * 4,
                            .rounds = (blocks + 1) * (depth_steps + key_steps + 2),
                            .hot_rounds = blocks,
                            .inner_trips = std::max(depth_steps, key_steps)});
  }

  int lanes = 4;
  int group_y = 8;
};

// The queries that share an entry of live_keys.kernel's result.
constexpr int64_t kBandRows = 8;

// Gives [batch, bands]: where the keys end for each band of queries.
absl::StatusOr<Operand> FindLiveKeys(const Op& op, Launcher& launcher) {
  constexpr int64_t kLanes = 16;
  const auto [batch, rows, depth, keys] = op.As<Attention>()->scores;
  const Expression& formula = op.inputs[Attention::kFormula];
  const auto same_for_all_heads = [count = rows * keys](const Operand& operand) {
    const auto parts = operand.view.Split(count);
    return parts && std::ranges::all_of(parts->first.dimensions(),
                                        [](const View::Dimension& one) { return one.stride == 0; });
  };
  const std::optional<Expression> shared =
      std::ranges::all_of(formula.operands(), same_for_all_heads)
          ? formula.Select(View::Dense(rows * keys))
          : std::nullopt;
  const int64_t heads = shared ? 1 : batch;
  const int64_t bands = CeilDiv(rows, kBandRows);
  const Operand ends = launcher.Scratch(DataType::kInt32, heads * bands);

  KernelWriter kernel = launcher.Kernel("live_keys");
  kernel.DefineTypes(Arithmetic::kFloat, 4);
  DefineMasking(kernel);
  kernel.Define("BAND_ROWS", kBandRows);
  kernel.Size("ROWS", rows);
  kernel.Size("KEYS", keys);
  kernel.Formula("score", shared.value_or(formula), {.cols = keys, .width = 4}, /*results=*/1);
  kernel.Output(Writing(ends), bands, 1);
  const size_t first = launcher.dispatches().size();
  RETURN_IF_ERROR(launcher.Launch(kernel, {bands, heads, 1}, {kLanes, kBandRows, 1},
                                  {.flops = 4.0 * static_cast<double>(heads * rows * keys),
                                   .shared_bytes = (kLanes + 1) * kBandRows * 4,
                                   .rounds = CeilDiv(keys, kLanes * 4)}));
  return Operand{SharePrepared(launcher, first, ends.value), ends.type,
                 View(0, {{batch, shared ? 0 : bands}, {bands, 1}})};
}

}  // namespace

CacheMatrix CacheMatrix::Of(const Op& op, Attention::Input input) {
  const auto& [scores, cols, may_skip] = *op.As<Attention>();
  const bool keys = input == Attention::kKeys;
  const Product product = {scores.batch, scores.rows, keys ? scores.depth : scores.cols,
                           keys ? scores.cols : cols};
  const std::optional<Expression> turned = Transposed(op.inputs[input], product);
  if (turned && !turned->operands().empty() &&
      turned->operands().front().view.innermost().stride == 1)
    return {*turned, keys, product.depth};
  return {op.inputs[input], !keys, product.cols};
}

void DefineMasking(KernelWriter& kernel) {
  kernel.Define("RANGE_BOUND", absl::StrCat(static_cast<int>(kKnownRange), ".0f"));
}

absl::Status DefineFlashAttention(KernelWriter& kernel, const Op& op, int width,
                                  Launcher& launcher) {
  // Fewer keys are not worth the search.
  constexpr int64_t kLeastSkippedKeys = 128;
  const auto& [scores, cols, may_skip] = *op.As<Attention>();
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
  kernel.Size("ROWS", scores.rows);
  kernel.Size("KEYS", scores.cols);
  kernel.Formula("score", op.inputs[Attention::kFormula], {.cols = scores.cols, .width = width},
                 /*results=*/1);
  const bool skips = may_skip && !kernel.Holds("few keys", scores.cols <= kLeastSkippedKeys);
  kernel.Flag("SKIPS", skips);
  if (!skips) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Operand ends, FindLiveKeys(op, launcher));
  DefineMasking(kernel);
  kernel.Define("BAND_ROWS", kBandRows);
  kernel.Input("band_ends", Expression::Load(ends), {.cols = CeilDiv(scores.rows, kBandRows)});
  kernel.WatchRange();
  return absl::OkStatus();
}

absl::Status AttentionTiling::Define(KernelWriter& kernel, const Op& op, int lanes,
                                     int source_width, Launcher& launcher) const {
  // Past this many vectors of sums, a thread would spill.
  constexpr int64_t kMostSums = 32;
  const auto& [scores, cols, may_skip] = *op.As<Attention>();
  const int64_t value_vectors = CeilDiv(cols, int64_t{lanes} * width);
  if (value_vectors * tile_rows > kMostSums)
    return Unsupported("the values are too wide for this tile");
  RETURN_IF_ERROR(DefineFlashAttention(kernel, op, width, launcher));
  kernel.Define("SOURCE_WIDTH", source_width);
  kernel.Define("SourceVector", TypeName(Arithmetic::kFloat, source_width));
  kernel.Define("TILE_ROWS", tile_rows);
  kernel.Define("KEY_VECTORS", key_vectors);
  kernel.Define("VALUE_VECTORS", value_vectors);
  kernel.Size("HEAD_DIM", scores.depth, SpecializeIf(!kernel.Varies("head", scores.depth)));
  kernel.Size("COLS", cols, SpecializeIf(!kernel.Varies("values", cols)));
  const Reading along_head = {.cols = scores.depth, .width = source_width};
  kernel.Input("queries", op.inputs[Attention::kQueries], along_head);
  const CacheMatrix keys = CacheMatrix::Of(op, Attention::kKeys);
  const bool by_row = source_width > 1 && keys.by_row;
  kernel.Flag("KEYS_BY_ROW", by_row);
  if (by_row) {
    kernel.Input("keys", keys.elements, along_head);
  } else {
    kernel.Input("keys", op.inputs[Attention::kKeys], {.cols = scores.cols, .width = width});
  }
  // Values that are stored by column are transposed in squares of four.
  const CacheMatrix values = CacheMatrix::Of(op, Attention::kValues);
  const bool by_column = !values.by_row && source_width == 4 && width == 4 && cols % 4 == 0;
  kernel.Flag("VALUES_BY_ROW", !by_column);
  kernel.Input("values", by_column ? values.elements : op.inputs[Attention::kValues],
               {.cols = by_column ? scores.cols : cols, .width = width});
  kernel.Cursor("queries", 1);
  kernel.Cursor("keys", by_row ? 1 : scores.depth);
  kernel.Cursor("values", by_column ? cols : scores.cols);
  kernel.Output(op, cols, width);
  return absl::OkStatus();
}

Variant AttentionVariant() { return VariantOf<AttentionKernel>(); }

}  // namespace litegpu
