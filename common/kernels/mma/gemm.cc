#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/mma/mma.h"
#include "common/kernels/mma/variants.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

const std::vector<int> kMmaSlices = {1, 2, 3, 4, 6, 8, 12, 16};

bool IsOnIntegers(const Op& op) { return SourceOf(op).type() != Arithmetic::kFloat; }

// What a step along K asks of a subgroup, for one tile of an operand.
struct OperandCost {
  int bytes;  // Of one row or column.
  int instructions;
  bool split = false;
};

struct GemmCosts {
  explicit GemmCosts(const Op& op) : product(ProductOfWords(op, IsOnIntegers(op))) {
    const bool integers = IsOnIntegers(op);
    steps = CeilDiv(product.all_depth(), integers ? kMmaStepHalves / 2 : kMmaStepHalves);
    if (integers) return;
    if (!IsLoadOf(SourceOf(op), DataType::kFloat16) || product.depth % kMmaLaneHalves != 0)
      source = {.bytes = 128, .instructions = 100, .split = true};
    if (const auto quantised = QuantisedWeights::Of(WeightsOf(op))) {
      weights = {.bytes = 4 * BitsOf(quantised->steps.type), .instructions = 56};
    } else if (!IsLoadOf(SourceOf(op), DataType::kFloat16)) {
      weights = {.bytes = 128, .instructions = 180, .split = true};
    }
  }

  Product product;
  int64_t steps;
  OperandCost source = {.bytes = 64, .instructions = 16};
  OperandCost weights = {.bytes = 64, .instructions = 32};
};

struct MmaGemm : MmaTiling {
  static constexpr char kName[] = "gemm_mma";
  static Fields<MmaGemm> Space() {
    return {{"tile_rows", &MmaTiling::tile_rows, {1, 2, 3, 4}},
            {"tile_cols", &MmaTiling::tile_cols, {1, 2}, &MmaTiling::tile_rows},
            {"subgroup_rows", &MmaTiling::subgroup_rows, {1, 2, 4}, &MmaTiling::tile_rows},
            {"subgroup_cols", &MmaTiling::subgroup_cols, {1, 2, 4}, &MmaTiling::subgroup_rows},
            {"slices", &MmaTiling::slices, kMmaSlices, &MmaTiling::subgroup_cols},
            {"stages", &MmaGemm::stages, {1, 2, 3, 4}},
            {"splits", &MmaGemm::splits, kSplits},
            {"by_column", &MmaGemm::by_column}};
  }
  static bool Applies(const Op& op) {
    return IsProduct(op) && !Product::Of(op).grouped && (!IsOnIntegers(op) || CanPack(op));
  }
  // No GPU has timed it, so only tuning picks it.
  static bool Suits(const Op&, const Graph&, const DeviceInfo&) { return false; }

  static MmaGemm Defaults(const Op& op, const DeviceInfo& device) {
    const GemmCosts costs(op);
    MmaGemm best;
    double best_time = std::numeric_limits<double>::infinity();
    const auto try_depths = [&](MmaGemm choice) {
      for (const int slices : kMmaSlices) {
        for (const int stages : {1, 2, 3, 4}) {
          for (const int splits : {1, 2, 4, 8, 16}) {
            choice.slices = slices;
            choice.stages = stages;
            choice.splits = splits;
            const double time = choice.Time(costs, device);
            if (time >= best_time) continue;
            best = choice;
            best_time = time;
          }
        }
      }
    };
    for (const int rows : {1, 2, 3, 4}) {
      for (const int cols : {1, 2}) {
        for (const int down : {1, 2, 4}) {
          for (const int across : {1, 2, 4}) try_depths({{rows, cols, down, across}});
        }
      }
    }
    return best;
  }

  // In cycles, by a model of one core; infinite if the choice does not fit.
  double Time(const GemmCosts& costs, const DeviceInfo& device) const {
    const auto& [product, steps, source, weights] = costs;
    const int tiles = tile_rows * tile_cols;
    const int loaded = tile_rows * source.bytes / 8 + tile_cols * weights.bytes / 4;
    const int registers = 16 * tiles + stages * loaded + (source.split ? 70 : 40);
    if (subgroups() > 16 || registers > std::min<int64_t>(240, 2048 / subgroups()))
      return std::numeric_limits<double>::infinity();
    const Grid grid = Groups(product);
    const int64_t groups = CeilDiv(grid[0] * grid[1] * grid[2] * splits, device.traits.cores);
    const int64_t waves = CeilDiv(groups, std::min<int64_t>(2048 / (registers * subgroups()), 32));
    const int64_t rounds = CeilDiv(steps, int64_t{splits} * slices * stages);
    const int products = 1 + (source.split ? 1 : 0) + (weights.split ? 1 : 0);
    const int step = tile_rows * source.instructions + tile_cols * weights.instructions +
                     tiles * (48 * products + (products > 1 ? 48 : 0));
    const int64_t work = rounds * stages * step + 120 * tiles + 100;
    const int64_t bytes =
        CeilDiv(steps, splits) * (group_rows() * source.bytes + group_cols() * weights.bytes);
    return static_cast<double>(500 * waves * rounds + groups * bytes / 48 +
                               work * CeilDiv(groups * subgroups(), 4) + (splits > 1 ? 5000 : 0));
  }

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
