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
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

const std::vector<int> kMmaSlices = {1, 2, 3, 4, 6, 8, 12, 16};

bool HasHalfSource(const Op& op) {
  return IsLoadOf(SourceOf(op), DataType::kFloat16) && Product::Of(op).depth % kMmaLaneHalves == 0;
}

// What a step along K asks of a subgroup, for one tile of an operand.
struct OperandCost {
  int bytes;  // Of one row or column.
  int registers;
  int instructions;
  bool split = false;
};

struct GemmCosts {
  explicit GemmCosts(const Op& op) : product(Product::Of(op)) {
    if (!HasHalfSource(op))
      source = {.bytes = 128, .registers = 16, .instructions = 100, .split = true};
    if (const auto quantised = QuantisedWeights::Of(WeightsOf(op))) {
      const int bits = BitsOf(quantised->steps.type);
      weights = {.bytes = 4 * bits, .registers = bits + 12, .instructions = 56};
    } else if (!IsLoadOf(SourceOf(op), DataType::kFloat16)) {
      weights = {.bytes = 128, .registers = 32, .instructions = 220, .split = true};
    }
  }

  Product product;
  OperandCost source = {.bytes = 64, .registers = 8, .instructions = 16};
  OperandCost weights = {.bytes = 64, .registers = 16, .instructions = 32};
};

struct MmaGemm : MmaTiling {
  static constexpr char kName[] = "gemm_mma";
  static Fields<MmaGemm> Space() {
    return {{"tile_rows", &MmaTiling::tile_rows, {1, 2, 3, 4}},
            {"tile_cols", &MmaTiling::tile_cols, {1, 2}, &MmaTiling::tile_rows},
            {"subgroup_rows", &MmaTiling::subgroup_rows, {1, 2, 4}, &MmaTiling::tile_rows},
            {"subgroup_cols", &MmaTiling::subgroup_cols, {1, 2, 4}, &MmaTiling::subgroup_rows},
            {"slices", &MmaTiling::slices, kMmaSlices, &MmaTiling::subgroup_cols},
            {"stages", &MmaGemm::stages, {1, 2, 3, 4}, &MmaTiling::slices},
            {"split_k", &MmaGemm::splits, kSplits}};
  }
  static bool Applies(const Op& op) {
    return IsProduct(op) && !Product::Of(op).grouped && SourceOf(op).type() == Arithmetic::kFloat;
  }

  // The limits are where it passed the other variants on an H200. Only tuning picks it in
  // float32, whose three products pay only on the fastest tensor cores.
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    constexpr int64_t kLeastDeep = 512;
    constexpr int64_t kMostResultsPerCore = 4096;
    const Product product = Product::Of(op);
    const bool fp16 = HasHalfSource(op) && graph.values[SourceOf(op).operands()[0].value].narrowed;
    if (!HasMma(device.features) || !fp16 || product.rows < 16 || product.cols < 16) return false;
    if (const auto quantised = QuantisedWeights::Of(WeightsOf(op)))
      return quantised->unpacks_to_half() && FitsBricks(product, WeightsOf(op));
    // gemm_matrix_unit starts sooner and shares more loads, but is slow to turn a GEMM's weights.
    if (Is<MatMul>(op)) return product.all_depth() >= kMmaStepHalves;
    return product.all_depth() >= kLeastDeep &&
           product.rows * product.cols <= kMostResultsPerCore * device.traits.cores;
  }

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

  // In cycles, by a rough model of one core; infinite if the choice does not fit.
  double Time(const GemmCosts& costs, const DeviceInfo& device) const {
    constexpr int64_t kLaneRegisters = 2048;  // Of a core, for all its subgroups.
    constexpr int64_t kSchedulers = 4;
    constexpr int64_t kLoadCycles = 500;
    constexpr int64_t kBytesPerCycle = 48;
    constexpr int64_t kDispatchCycles = 7000;
    constexpr int kProductCycles = 48;
    constexpr int kStoreCycles = 120;
    const auto& [product, source, weights] = costs;
    const int tiles = tile_rows * tile_cols;
    const int loaded = tile_rows * source.registers + tile_cols * weights.registers;
    const int registers = 16 * tiles + stages * loaded + (source.split ? 70 : 40);
    if (subgroups() > 16 || registers > std::min<int64_t>(240, kLaneRegisters / subgroups()))
      return std::numeric_limits<double>::infinity();

    const Grid grid = Groups(product);
    const int64_t groups = CeilDiv(grid[0] * grid[1] * grid[2] * splits, device.traits.cores);
    const int64_t waves = CeilDiv(groups, kLaneRegisters / (registers * subgroups()));
    const int64_t steps = CeilDiv(product.all_depth(), kMmaStepHalves * splits);
    const int64_t rounds = CeilDiv(steps, int64_t{slices} * stages);
    // Scaling a split product's sums takes as long as one more product.
    const int products = 1 + (source.split ? 2 : 0) + (weights.split ? 1 : 0);
    const int step = tile_rows * source.instructions + tile_cols * weights.instructions +
                     tiles * products * kProductCycles;
    const int64_t work = rounds * stages * step + int64_t{kStoreCycles} * (tiles + 1);
    // Partial sums are written and read again.
    const int64_t bytes = steps * (group_rows() * source.bytes + group_cols() * weights.bytes) +
                          (splits > 1 ? group_rows() * group_cols() * 2 * 8 : 0);
    const int64_t transfer = groups * bytes / kBytesPerCycle;
    return static_cast<double>(kLoadCycles * waves * rounds + transfer +
                               work * CeilDiv(groups * subgroups(), kSchedulers) +
                               (splits > 1 ? kDispatchCycles : 0));
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Product product = Product::Of(op);
    const Staging staging(product, kMmaStepHalves * slices * stages, splits);

    KernelWriter kernel = launcher.Kernel("mma/gemm_mma");
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, Arithmetic::kFloat, 4, WeightSizes(op, launcher)));
    kernel.Define("PADDING", 0);
    staging.Define(kernel, product);
    kernel.Define("STAGES", stages);
    kernel.Size("ROUNDS", staging.rounds(), WeightSizes(op, launcher));
    MmaWriter mma(kernel, launcher);
    const bool words = mma.DefineWords("source", SourceOf(op), product.depth);
    if (words) {
      kernel.Define("SOURCE_WIDTH", kMmaLaneHalves);
      kernel.Define("SourceVector", "int4");
    } else {
      DefineSource(kernel, SourceOf(op),
                   {.cols = product.depth, .width = DividingWidth(4, product.depth)});
    }
    // A convolution's float16 weights lie as gemm_matrix_unit has them.
    const bool by_column = words && Is<Convolution>(op) && Transposed(WeightsOf(op), product);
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
                                    {.flops = Flops(op),
                                     .shared_bytes = shared_bytes,
                                     .rounds = staging.rounds(),
                                     .hot_rounds = staging.rounds()}));
    return result.Finish(launcher);
  }

  int stages = 1;
  int splits = 1;
};

}  // namespace

Variant MmaGemmVariant() { return VariantOf<MmaGemm>(); }

}  // namespace litegpu
