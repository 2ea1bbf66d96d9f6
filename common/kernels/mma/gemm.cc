#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/mma/mma.h"
#include "common/kernels/mma/variants.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

bool IsOnIntegers(const Op& op) { return SourceOf(op).type() != Arithmetic::kFloat; }

struct MmaGemm : MmaTiling {
  static constexpr char kName[] = "gemm_mma";
  static Fields<MmaGemm> Space() {
    return {{"tile_rows", &MmaTiling::tile_rows, {1, 2, 3, 4}},
            {"tile_cols", &MmaTiling::tile_cols, {1, 2}, &MmaTiling::tile_rows},
            {"subgroup_rows", &MmaTiling::subgroup_rows, {1, 2, 4}, &MmaTiling::tile_rows},
            {"subgroup_cols", &MmaTiling::subgroup_cols, {1, 2, 4}, &MmaTiling::subgroup_rows},
            {"slices", &MmaTiling::slices, {1, 2, 3, 4, 6, 8, 12, 16}, &MmaTiling::subgroup_cols},
            {"stages", &MmaGemm::stages, {1, 2, 3, 4}},
            {"splits", &MmaGemm::splits, kSplits},
            {"by_column", &MmaGemm::by_column}};
  }
  static bool Applies(const Op& op) {
    return IsProduct(op) && !Product::Of(op).grouped && (!IsOnIntegers(op) || CanPack(op));
  }
  static bool Suits(const Op&, const Graph&, const DeviceInfo&) { return false; }
  static MmaGemm Defaults(const Op&, const DeviceInfo&) { return {}; }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    const bool integers = IsOnIntegers(given);
    ASSIGN_OR_RETURN(const PackedProduct packed,
                     PackedProduct::Of(given, integers, launcher.graph()));
    const Op& op = packed.op;
    const Product product = Product::Of(op);
    // Packed, the depth counts words.
    const int64_t step = integers ? kMmaStepHalves / 2 : kMmaStepHalves;
    const Staging staging(product, step * slices * stages, splits);

    KernelWriter kernel = launcher.Kernel("mma/gemm_mma");
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, SourceOf(op).type(), 4, WeightSizes(op, launcher)));
    packed.DefinePadding(kernel);
    staging.Define(kernel, product);
    kernel.Define("STAGES", stages);
    kernel.Size("ROUNDS", staging.rounds(), WeightSizes(op, launcher));
    MmaWriter mma(kernel, launcher, integers);
    if (mma.DefineWords("source", SourceOf(op), product.depth) && !integers) {
      kernel.Define("SOURCE_WIDTH", kMmaLaneHalves);
      kernel.Define("SourceVector", "int4");
    } else {
      DefineSource(kernel, SourceOf(op),
                   {.cols = product.depth, .width = DividingWidth(4, product.depth)});
    }
    const Reading reading =
        WeightsReading(product, WeightsOf(op), 4, /*texture=*/false, launcher.device());
    RETURN_IF_ERROR(mma.DefineRight("weights", WeightsOf(op), product, reading, by_column));
    ASSIGN_OR_RETURN(const int64_t shared_bytes, mma.Finish(*this, /*own_bytes=*/0));
    ASSIGN_OR_RETURN(
        const ProductResult result,
        ProductResult::Define(kernel, op, 4, staging.splits, staging.split_depth, launcher));
    Grid groups = Groups(product);
    groups[2] *= staging.splits;
    RETURN_IF_ERROR(launcher.Launch(kernel, groups, group_size(),
                                    {.flops = Flops(given),
                                     .shared_bytes = shared_bytes,
                                     .rounds = staging.rounds(),
                                     .hot_rounds = staging.rounds()}));
    return result.Finish(launcher);
  }

  int stages = 1;
  int splits = 1;
  bool by_column = false;
};

}  // namespace

Variant MmaGemmVariant() { return VariantOf<MmaGemm>(); }

}  // namespace litegpu
