#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/codegen/half_range.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/matrix_units.h"
#include "common/kernels/products/packed_dot.h"
#include "common/kernels/products/quantised_weights.h"
#include "common/kernels/products/staging.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kUnitWidth = 4;
constexpr int64_t kChunkBytes = 16;

bool OnIntegers(const Op& op) { return SourceOf(op).type() != Arithmetic::kFloat; }

// Weights pass through float16, so they must be known to fit.
bool WeightsFitHalf(const Op& op, Launcher& launcher) {
  const Expression& weights = WeightsOf(op);
  if (IsLoadOf(weights, DataType::kFloat16)) return true;
  if (!launcher.half_storage() || !IsConstant(weights, launcher.graph())) return false;
  if (const auto quantised = QuantisedWeights::Of(weights))
    return quantised->FitsHalf(launcher.graph());
  const Operand& operand = weights.operands().front();
  return weights.Is(Opcode::kLoad) &&
         FitsHalf(*launcher.graph().values[operand.value].constant, operand, Product::Of(op).cols);
}

constexpr int kHalvesInChunk = 8;

// Operands that are stored as the units take them are staged with no conversion.
bool DefineChunks(KernelWriter& kernel, absl::string_view name, const Expression& operand,
                  int64_t cols, Reading::Layout layout) {
  return operand.type() == Arithmetic::kFloat && cols % kHalvesInChunk == 0 &&
         kernel.RawInput(name, KernelWriter::Raw::kBytes, operand, DataType::kFloat16,
                         {.cols = cols, .width = kHalvesInChunk, .layout = layout});
}

void DefineStagedSource(KernelWriter& kernel, const Op& op, const Product& product) {
  const bool raw =
      DefineChunks(kernel, "source", SourceOf(op), product.depth, Reading::Layout::kAsGiven);
  kernel.Flag("RAW_SOURCE", raw);
  if (raw) {
    kernel.Define("SOURCE_WIDTH", kHalvesInChunk);
    kernel.Define("SourceVector", "int4");
  } else {
    DefineSource(kernel, SourceOf(op),
                 {.cols = product.depth, .width = DividingWidth(kUnitWidth, product.depth)});
  }
}

absl::Status DefineWeightsByColumn(KernelWriter& kernel, const Op& op, const Product& product) {
  const std::optional<Expression> weights = Transposed(WeightsOf(op), product);
  if (!weights) return Unsupported("the weights cannot be read by column");
  const bool raw =
      DefineChunks(kernel, "weights", *weights, product.all_depth(), Reading::Layout::kRows);
  kernel.Flag("RAW_WEIGHTS", raw);
  if (!raw) {
    kernel.Input(
        "weights", *weights,
        {.cols = product.all_depth(), .width = kUnitWidth, .layout = Reading::Layout::kRows});
  }
  return absl::OkStatus();
}

// In the layout that the kernels for few rows share. Each thread stages about `words_each`.
absl::Status DefineWeightsByRow(KernelWriter& kernel, const Op& op, const Product& product,
                                int64_t words_each, const DeviceInfo& device) {
  const Expression& weights = WeightsOf(op);
  const Reading reading = WeightsReading(product, weights, kUnitWidth, /*texture=*/false, device);
  const std::optional<QuantisedWeights> quantised = QuantisedWeights::Of(weights);
  kernel.needs().half_arithmetic = !OnIntegers(op);
  const bool packed = quantised && reading.bricks && quantised->unpacks_to_half();
  kernel.Flag("PACKED_WEIGHTS", packed);
  if (packed) {
    const int rows = BrickRows(quantised->steps.type);
    kernel.Define("SLOT_K", rows);
    RETURN_IF_ERROR(quantised->DefineBricks(kernel, "packed_block", reading));
    kernel.Cursor("packed_block", product.depth / rows);
    quantised->DefineUnpacking(kernel, reading);
  } else {
    const int64_t words = std::clamp<int64_t>(words_each / kUnitWidth, 1, 4);
    kernel.Define("SLOT_K", OnIntegers(op) ? words : 2 * words);
    const bool raw = !OnIntegers(op) && kernel.RawInput("weights", KernelWriter::Raw::kHalves,
                                                        weights, DataType::kFloat16, reading);
    kernel.Flag("RAW_WEIGHTS", raw);
    if (!raw) kernel.Input("weights", weights, reading);
    kernel.Cursor("weights", product.depth);
  }
  return absl::OkStatus();
}

// A group has `subgroup_rows` by `subgroup_cols` subgroups, `slices` times over: the slices share
// the depth. Each subgroup sums `matrix_rows` by `matrix_cols` matrices.
struct MatrixUnitGemm {
  static constexpr char kName[] = "gemm_matrix_unit";
  static Fields<MatrixUnitGemm> Space() {
    using Self = MatrixUnitGemm;
    return {{"subgroup_rows", &Self::subgroup_rows, {1, 2, 4}},
            {"subgroup_cols", &Self::subgroup_cols, {1, 2, 4}, &Self::subgroup_rows},
            {"slices", &Self::slices, {1, 2, 4}, &Self::subgroup_cols},
            {"matrix_rows", &Self::matrix_rows, {1, 2, 4}},
            {"matrix_cols", &Self::matrix_cols, {1, 2, 4}, &Self::matrix_rows},
            {"block_k", &Self::block_k, {16, 32, 64, 128}},
            {"split_k", &Self::splits, kSplits}};
  }
  static bool Applies(const Op& op) {
    if (!IsProduct(op) || Product::Of(op).grouped) return false;
    if (OnIntegers(op)) return CanPack(op);
    return IsLoadOf(SourceOf(op), DataType::kFloat16) &&
           (WeightsOf(op).Is(Opcode::kLoad) || QuantisedWeights::Of(WeightsOf(op)));
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    return FindShape(device, OnIntegers(op)) && product.rows >= 16 && product.cols >= 16 &&
           product.all_depth() >= 32;
  }

  static MatrixUnitGemm Defaults(const Op& op, const DeviceInfo& device) {
    const std::optional<MatrixShape> shape = FindShape(device, OnIntegers(op));
    if (!shape) return {};
    const Product product = Product::Of(op);
    const bool transposes = Is<MatMul>(op);
    MatrixUnitGemm best;
    double best_time = std::numeric_limits<double>::infinity();
    const auto try_tiles = [&](MatrixUnitGemm choice) {
      for (const int rows : {1, 2, 4}) {
        for (const int cols : {1, 2, 4}) {
          for (const int depth : {32, 64, 128}) {
            for (const int splits : kSplits) {
              choice.matrix_rows = rows;
              choice.matrix_cols = cols;
              choice.block_k = depth;
              choice.splits = splits;
              const double time = choice.Time(product, transposes, *shape, device);
              if (time >= best_time) continue;
              best = choice;
              best_time = time;
            }
          }
        }
      }
    };
    for (const int down : {1, 2, 4}) {
      for (const int across : {1, 2, 4}) {
        for (const int slices : {1, 2, 4}) {
          const int count = down * across * slices;
          if (count == 4 || count == 8) try_tiles({down, across, slices});
        }
      }
    }
    return best;
  }

  int64_t subgroups() const { return int64_t{subgroup_rows} * subgroup_cols * slices; }
  int64_t Threads(const DeviceInfo& device) const {
    return subgroups() * device.features.subgroup_size;
  }
  int64_t Rows(const MatrixShape& shape) const {
    return int64_t{shape.rows} * matrix_rows * subgroup_rows;
  }
  int64_t Cols(const MatrixShape& shape) const {
    return int64_t{shape.cols} * matrix_cols * subgroup_cols;
  }
  // `block_k` counts halves. As many bytes hold twice as many int8.
  int64_t BlockElements(const MatrixShape& shape) const {
    return int64_t{block_k} * (shape.types == MatrixShape::Types::kInt8IntoInt32 ? 2 : 1);
  }
  int64_t chunks() const { return int64_t{block_k} * 2 / kChunkBytes; }
  Grid Blocks(const Product& product, const MatrixShape& shape) const {
    return {CeilDiv(product.cols, Cols(shape)), CeilDiv(product.rows, Rows(shape)), product.batch};
  }
  int64_t SharedBytes(const MatrixShape& shape) const {
    return (Rows(shape) + Cols(shape)) * (chunks() + 1) * kChunkBytes +
           subgroups() * shape.rows * shape.cols * matrix_cols * 4;
  }

  // In cycles, by a rough model of one core; infinite if the blocking does not fit. With
  // `transposes`, the weights are turned in registers as they are staged.
  double Time(const Product& product, bool transposes, const MatrixShape& shape,
              const DeviceInfo& device) const {
    constexpr int64_t kSchedulers = 4;
    constexpr int64_t kMatrixCycles = 12;
    // Two barriers, and the part of the loads' latency that the multiplying does not hide.
    constexpr int64_t kIterationCycles = 200;
    constexpr int64_t kBytesPerCycle = 32;
    constexpr int64_t kPartialBytesPerCycle = 8;
    constexpr int64_t kDispatchCycles = 6000;
    // More would keep a second group off the core.
    constexpr int64_t kMostSharedBytes = 48 << 10;
    const int64_t steps = BlockElements(shape) / slices / shape.depth;
    const int64_t matrices = int64_t{matrix_rows} * matrix_cols;
    const int64_t left = CeilDiv(Rows(shape) * chunks(), Threads(device));
    const int64_t right = CeilDiv(Cols(shape) * chunks(), Threads(device));
    const int64_t sums = matrices * shape.rows * shape.cols / device.features.subgroup_size;
    const int64_t registers = sums + 4 * (left + right) + 8 * int64_t{matrix_rows + 2} + 16;
    const Staging staging(product, BlockElements(shape), splits);
    const Grid grid = Blocks(product, shape);
    const int64_t blocks = grid[0] * grid[1] * grid[2] * staging.splits;
    if (steps == 0 || registers > device.traits.registers * 3 / 2 ||
        Threads(device) > device.limits.group_size ||
        SharedBytes(shape) > std::min(device.limits.shared_bytes, kMostSharedBytes))
      return std::numeric_limits<double>::infinity();

    // A chunk of a convolution's source finds its tap, alone unless the whole block has the same.
    const int64_t left_cycles = !product.window                             ? 8
                                : product.depth % BlockElements(shape) == 0 ? 16
                                                                            : 48;
    const int64_t work = left * left_cycles + right * (transposes ? 24 : 8) +
                         kMatrixCycles * steps * (matrices + matrix_rows + matrix_cols);
    const int64_t turns = subgroups() / kSchedulers;
    const int64_t iteration = kIterationCycles + turns * work +
                              (Rows(shape) + Cols(shape)) * chunks() * kChunkBytes / kBytesPerCycle;
    // Partial sums are written and read again.
    const int64_t partial_bytes = staging.splits > 1 ? Rows(shape) * Cols(shape) * 8 : 0;
    const int64_t block = iteration * staging.rounds() + kIterationCycles * matrix_rows +
                          turns * 8 * sums + partial_bytes / kPartialBytesPerCycle;
    // A core with no group is lost, and the others have nothing to run while they wait.
    const int64_t waves = blocks < device.traits.cores ? 2 : CeilDiv(blocks, device.traits.cores);
    return static_cast<double>(block * waves + (staging.splits > 1 ? kDispatchCycles : 0));
  }

  absl::Status Emit(const Op& given, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    const bool integers = OnIntegers(given);
    const std::optional<MatrixShape> shape = FindShape(device, integers);
    if (!shape) return Unsupported("the device has no tensor cores for these types");
    if (BlockElements(*shape) < int64_t{slices} * shape->depth)
      return Unsupported("a slice is shallower than a matrix");
    if (!integers && !WeightsFitHalf(given, launcher))
      return Unsupported("the weights do not fit float16");
    ASSIGN_OR_RETURN(const PackedProduct packed,
                     PackedProduct::Of(given, integers, launcher.graph()));
    const Op& op = packed.op;
    const Product product = Product::Of(op);
    // Packed, the depth counts words.
    const Staging staging(product, integers ? block_k / 2 : block_k, splits);

    KernelWriter kernel = launcher.Kernel("gemm_matrix_unit");
    DefineShape(kernel, *shape);
    RETURN_IF_ERROR(
        DefineProduct(kernel, product, SourceOf(op).type(), kUnitWidth, WeightSizes(op, launcher)));
    packed.DefinePadding(kernel);
    staging.Define(kernel, product);
    kernel.Define("SUBGROUP_ROWS", subgroup_rows);
    kernel.Define("SUBGROUP_COLS", subgroup_cols);
    kernel.Define("SLICES", slices);
    kernel.Define("TILE_ROWS", matrix_rows);
    kernel.Define("TILE_COLS", matrix_cols);
    DefineStagedSource(kernel, op, product);
    kernel.Cursor("source", 1);
    const bool by_row = Is<MatMul>(op) && IsConstant(WeightsOf(op), launcher.graph());
    kernel.Flag("WEIGHTS_BY_COLUMN", !by_row);
    if (by_row) {
      const int64_t words_each = Cols(*shape) * block_k / 2 / Threads(device);
      RETURN_IF_ERROR(DefineWeightsByRow(kernel, op, product, words_each, device));
    } else {
      RETURN_IF_ERROR(DefineWeightsByColumn(kernel, op, product));
    }
    ASSIGN_OR_RETURN(const ProductResult result,
                     ProductResult::Define(kernel, op, kUnitWidth, staging.splits,
                                           staging.split_depth, launcher));
    Grid blocks = Blocks(product, *shape);
    blocks[2] *= staging.splits;
    RETURN_IF_ERROR(launcher.Launch(kernel, blocks, {Threads(device), 1, 1},
                                    {.flops = Flops(given),
                                     .shared_bytes = SharedBytes(*shape),
                                     .rounds = staging.rounds(),
                                     .hot_rounds = staging.rounds()}));
    return result.Finish(launcher);
  }

  int subgroup_rows = 1;
  int subgroup_cols = 1;
  int slices = 1;
  int matrix_rows = 1;
  int matrix_cols = 1;
  int block_k = 32;
  int splits = 1;
};

}  // namespace

Variant MatrixUnitGemmVariant() { return VariantOf<MatrixUnitGemm>(); }

}  // namespace litegpu
