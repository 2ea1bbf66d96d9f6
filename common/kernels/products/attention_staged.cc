#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/attention.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

// A group has four queries for each of its `group_y`, and takes four keys for each of its `lanes`
// at a time.
struct StagedAttention {
  static constexpr char kName[] = "attention_staged";
  static constexpr int kWidth = 4;
  static Fields<StagedAttention> Space() {
    return {{"lanes", &StagedAttention::lanes, {4, 8, 16}},
            {"group_y", &StagedAttention::group_y, {4, 8, 16}, &StagedAttention::lanes}};
  }
  static bool Applies(const Op& op) {
    const auto* attention = op.As<Attention>();
    return attention != nullptr && attention->scores.depth % kWidth == 0 &&
           attention->cols % kWidth == 0;
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const StagedAttention choice = Defaults(op, device);
    // Beside its sums, a thread holds its share of the next square and two quads of factors.
    constexpr int64_t kOtherRegisters = 64;
    return device.traits.fast_shared_memory && scores.rows >= 16 &&
           CeilDiv(cols, choice.side()) * kWidth * kWidth + kOtherRegisters <=
               device.traits.registers;
  }
  static StagedAttention Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    StagedAttention choice = {.lanes = std::max(scores.depth, cols) > 32 ? 16 : 8,
                              .group_y = scores.rows > 16 ? 8 : 4};
    if (choice.SharedBytes(op) > device.limits.shared_bytes) choice.lanes = 8;
    return choice;
  }

  int64_t side() const { return int64_t{lanes} * kWidth; }
  int64_t rows() const { return int64_t{group_y} * kWidth; }
  int64_t SharedBytes(const Op& op) const {
    const int64_t query_vectors = op.As<Attention>()->scores.depth / kWidth | 1;
    return (rows() * query_vectors + (side() + rows() + group_y) * (lanes + 1) + 1) * kWidth * 4;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    constexpr int64_t kMostSquares = 4;
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    if (std::max(scores.depth, cols) > kMostSquares * side())
      return Unsupported("the heads are too wide for this tile");
    KernelWriter kernel = launcher.Kernel("attention_staged");
    RETURN_IF_ERROR(DefineFlashAttention(kernel, op, kWidth, launcher));
    kernel.Define("HEAD_DIM", scores.depth);
    kernel.Define("COLS", cols);
    kernel.Input("queries", op.inputs[Attention::kQueries],
                 {.cols = scores.depth, .width = kWidth});
    const CacheMatrix keys = CacheMatrix::Of(op, Attention::kKeys);
    const CacheMatrix values = CacheMatrix::Of(op, Attention::kValues);
    kernel.Flag("KEYS_BY_ROW", keys.by_row);
    kernel.Flag("VALUES_BY_ROW", values.by_row);
    kernel.Input("keys", keys.elements, {.cols = keys.row_length, .width = kWidth});
    kernel.Input("values", values.elements, {.cols = values.row_length, .width = kWidth});
    kernel.Output(op, cols, kWidth);
    const int64_t blocks = CeilDiv(scores.cols, side());
    const int64_t squares = CeilDiv(scores.depth, side()) + CeilDiv(cols, side());
    return launcher.Launch(kernel, {1, CeilDiv(scores.rows, rows()), scores.batch},
                           {lanes, group_y, 1},
                           {.flops = Flops(op),
                            .shared_bytes = SharedBytes(op),
                            .rounds = (blocks + 1) * squares * (lanes + 1),
                            .hot_rounds = blocks,
                            .inner_trips = lanes});
  }

  int lanes = 4;
  int group_y = 8;
};

}  // namespace

Variant StagedAttentionVariant() { return VariantOf<StagedAttention>(); }

}  // namespace litegpu
