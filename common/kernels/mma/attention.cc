#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/mma/mma.h"
#include "common/kernels/mma/variants.h"
#include "common/kernels/products/attention.h"

namespace litegpu {

namespace {

// Whether the matrices of `product` lie with K along their rows.
bool LiesByColumn(const Expression& right, const Product& product) {
  const std::optional<Expression> turned = Transposed(right, product);
  const auto aligned = [&](const Operand& operand) {
    return InPlace(operand, product.depth).Aligned(4);
  };
  return turned && product.depth % 4 == 0 && std::ranges::all_of(turned->operands(), aligned);
}

struct MmaAttention : MmaTiling {
  static constexpr char kName[] = "attention_mma";
  static Fields<MmaAttention> Space() {
    return {{"tile_cols", &MmaTiling::tile_cols, {1, 2, 3, 4}},
            {"subgroup_rows", &MmaTiling::subgroup_rows, {1, 2, 4}},
            {"slices", &MmaTiling::slices, {1, 2, 4, 6, 8, 16}, &MmaTiling::subgroup_rows}};
  }
  static bool Applies(const Op& op) {
    constexpr int64_t kDeepestHead = 256;
    const auto* attention = op.As<Attention>();
    return attention != nullptr && attention->scores.depth % 4 == 0 &&
           attention->scores.depth <= kDeepestHead;
  }
  // No GPU has timed it against attention_matrix_unit, so only tuning picks it.
  static bool Suits(const Op&, const Graph&, const DeviceInfo&) { return false; }

  // Slices share the keys for as long as all subgroups fit on the device at once.
  static MmaAttention Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    MmaAttention choice;
    choice.tile_cols = static_cast<int>(std::min<int64_t>(CeilDiv(cols, kMmaTileCols), 2));
    const Grid grid = choice.Groups({scores.batch, scores.rows, scores.cols, cols});
    const int64_t tiles = grid[0] * grid[1] * grid[2];
    while (choice.slices < 8 && choice.slices * kMmaTileCols < scores.cols &&
           tiles * choice.slices * 2 <= int64_t{8} * device.traits.cores)
      choice.slices *= 2;
    choice.subgroup_rows = grid[1] >= 4 ? std::max(4 / choice.slices, 1) : 1;
    return choice;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum Attention::Input;
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const Product first = {scores.batch, scores.rows, scores.depth, scores.cols};
    const Product second = {scores.batch, scores.rows, scores.cols, cols};
    const bool skips = may_skip && scores.cols > kMmaTileCols * slices;

    KernelWriter kernel = launcher.Kernel("mma/attention_mma");
    RETURN_IF_ERROR(DefineProduct(kernel, {scores.batch, scores.rows, scores.depth, cols},
                                  Arithmetic::kFloat, 4, Specialize::kAlways));
    DefineUnsplit(kernel);
    kernel.Size("KEYS", scores.cols);
    kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, 4));
    MmaWriter mma(kernel, launcher);
    if (!mma.DefineWords("queries", op.inputs[kQueries], scores.depth))
      kernel.Input("queries", op.inputs[kQueries], {.cols = scores.depth, .width = 4});
    RETURN_IF_ERROR(mma.DefineRight("keys", op.inputs[kKeys], first,
                                    {.cols = first.cols, .width = 4},
                                    LiesByColumn(op.inputs[kKeys], first)));
    RETURN_IF_ERROR(mma.DefineRight("values", op.inputs[kValues], second,
                                    {.cols = cols, .width = 4},
                                    LiesByColumn(op.inputs[kValues], second)));
    kernel.Formula("score", op.inputs[kFormula], {.cols = scores.cols, .width = 4}, /*results=*/1);
    kernel.Flag("SKIPS", skips);
    if (skips) {
      DefineMasking(kernel);
      kernel.WatchRange();
    }
    ASSIGN_OR_RETURN(const int64_t shared_bytes, mma.Finish(*this, subgroups() * kMmaTileRows * 8));
    kernel.Output(op, cols, 4);
    const int64_t rounds = CeilDiv(scores.cols, kMmaTileCols * slices);
    return launcher.Launch(
        kernel, Groups(second), group_size(),
        {.flops = Flops(op), .shared_bytes = shared_bytes, .rounds = rounds, .hot_rounds = rounds});
  }
};

}  // namespace

Variant MmaAttentionVariant() { return VariantOf<MmaAttention>(); }

}  // namespace litegpu
