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
  kernel.Flag("PACKED_WEIGHTS", reading.bricks);
  if (quantised && reading.bricks) {
    const int rows = BrickRows(quantised->steps.type);
    kernel.Define("SLOT_K", rows);
    kernel.Define("STEP", quantised->step());
    RETURN_IF_ERROR(quantised->DefineBricks(kernel, "packed_block", reading));
    kernel.Cursor("packed_block", product.depth / rows);
    kernel.Input("scales", quantised->scales, reading);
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
            {"block_depth", &Self::block_depth, {16, 32, 64, 128}},
            {"splits", &Self::splits, kSplits}};
  }
  static bool Applies(const Op& op) {
    if (!IsProduct(op) || Product::Of(op).grouped) return false;
    if (OnIntegers(op)) return CanPack(op);
    return IsLoadOf(SourceOf(op), DataType::kFloat16) &&
           (WeightsOf(op).Is(Opcode::kLoad) || QuantisedWeights::Of(WeightsOf(op)));
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    return FindShape(device, OnIntegers(op)) && !HasFewThreads(device) && product.rows >= 16 &&
           product.cols >= 16 && product.all_depth() >= 32;
  }

  static MatrixUnitGemm Defaults(const Op& op, const DeviceInfo& device) {
    const std::optional<MatrixShape> shape = FindShape(device, OnIntegers(op));
    if (!shape) return {};
    const Product product = Product::Of(op);
    MatrixUnitGemm best;
    double best_time = std::numeric_limits<double>::infinity();
    constexpr int kSubgroups = 4;
    for (const int down : {1, 2, 4}) {
      for (int across = 1; down * across <= kSubgroups; across *= 2) {
        for (const int rows : {1, 2, 4}) {
          for (const int cols : {1, 2, 4}) {
            for (const int depth : {32, 64, 128}) {
              const MatrixUnitGemm blocking = {down, across, kSubgroups / down / across,
                                               rows, cols,   depth};
              const double time = blocking.Time(product, *shape, device);
              if (time >= best_time) continue;
              best = blocking;
              best_time = time;
            }
          }
        }
      }
    }
    const Grid blocks = best.Blocks(product, *shape);
    best.splits =
        SplitsFor(CeilDiv(product.all_depth(), best.BlockElements(*shape)),
                  MostRounds(device, blocks[0] * blocks[1] * blocks[2] * best.Threads(device)));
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
  // `block_depth` counts halves. As many bytes hold twice as many int8.
  int64_t BlockElements(const MatrixShape& shape) const {
    return int64_t{block_depth} * (shape.types == MatrixShape::Types::kInt8IntoInt32 ? 2 : 1);
  }
  int64_t chunks() const { return int64_t{block_depth} * 2 / kChunkBytes; }
  Grid Blocks(const Product& product, const MatrixShape& shape) const {
    return {CeilDiv(product.cols, Cols(shape)), CeilDiv(product.rows, Rows(shape)), product.batch};
  }
  int64_t SharedBytes(const MatrixShape& shape) const {
    return (Rows(shape) + Cols(shape)) * (chunks() + 1) * kChunkBytes +
           subgroups() * shape.rows * shape.cols * matrix_cols * 4;
  }

  // By a rough model, in one subgroup's instructions; infinite if the blocking does not fit.
  double Time(const Product& product, const MatrixShape& shape, const DeviceInfo& device) const {
    constexpr int64_t kMatrixTime = 12;
    constexpr int64_t kChunkTime = 24;
    constexpr int64_t kRoundTime = 80;
    constexpr int64_t kMostSharedBytes = 32 << 10;
    const int64_t steps = BlockElements(shape) / slices / shape.depth;
    const int64_t matrices = int64_t{matrix_rows} * matrix_cols;
    const int64_t staged = CeilDiv(Rows(shape) * chunks(), Threads(device)) +
                           CeilDiv(Cols(shape) * chunks(), Threads(device));
    const int64_t sums = matrices * shape.rows * shape.cols / device.features.subgroup_size;
    const int64_t registers = sums + 4 * staged + 8 * int64_t{matrix_rows + 2} + 16;
    if (steps == 0 || registers > device.traits.registers ||
        SharedBytes(shape) > std::min(device.limits.shared_bytes, kMostSharedBytes))
      return std::numeric_limits<double>::infinity();
    const int64_t round = kRoundTime + kChunkTime * staged +
                          kMatrixTime * steps * (matrices + matrix_rows + matrix_cols);
    const int64_t block = round * CeilDiv(product.all_depth(), BlockElements(shape)) +
                          kRoundTime * matrix_rows + 8 * sums;
    const Grid grid = Blocks(product, shape);
    const int64_t blocks = grid[0] * grid[1] * grid[2];
    return static_cast<double>(block * CeilDiv(blocks, device.traits.cores) *
                               (blocks < device.traits.cores ? 3 : 1));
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
    const Staging staging(product, integers ? block_depth / 2 : block_depth, splits);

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
    const bool by_row = Is<MatMul>(op) && IsConstant(WeightsOf(op), launcher.graph());
    kernel.Flag("WEIGHTS_BY_COLUMN", !by_row);
    if (by_row) {
      const int64_t words_each = Cols(*shape) * block_depth / 2 / Threads(device);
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
  int block_depth = 32;
  int splits = 1;
};

}  // namespace

Variant MatrixUnitGemmVariant() { return VariantOf<MatrixUnitGemm>(); }

}  // namespace litegpu
