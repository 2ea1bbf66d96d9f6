#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/families.h"
#include "common/kernels/helpers.h"
#include "common/kernels/product.h"

namespace litegpu {
namespace {

constexpr int kWidth = 4;

int MatrixSide(const DeviceInfo& device) {
  return device.features.matrix_shapes.empty() ? 0 : device.features.matrix_shapes[0].rows;
}

// Operands pass through float16, so they must be known to fit. Constant weights
// are checked when the kernel is emitted.
bool MatrixUnitApplies(const Op& op) {
  return IsProduct(op) && op.inputs[0].Is(Opcode::kLoad) &&
         op.inputs[0].operands()[0].type == DataType::kFloat16 && op.inputs[1].Is(Opcode::kLoad);
}

bool MatrixUnitSuits(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  return MatrixSide(device) > 0 && !IsCpu(device) && product.rows >= 32 && product.cols >= 32 &&
         product.taps() * product.depth >= 32;
}

Config MatrixUnitDefaults(const Op& op, const DeviceInfo& device) {
  const Product product = Product::Of(op);
  const int64_t side = std::max(MatrixSide(device), 8);
  const int subgroups = product.rows > 2 * side ? 4 : 2;
  const int64_t wanted = 2 * int64_t{device.traits.cores};
  const auto blocks = [&](int rows, int cols) {
    return product.batch * CeilDiv(product.rows, side * subgroups * rows) *
           CeilDiv(product.cols, side * cols);
  };
  const int cols = product.cols >= 4 * side && blocks(1, 4) >= wanted ? 4 : 2;
  const int rows = blocks(2, cols) >= wanted ? 2 : 1;
  return {{"subgroup_count", subgroups},
          {"matrix_rows", rows},
          {"matrix_cols", cols},
          {"block_depth", 32},
          {"splits", SplitsToFill(blocks(rows, cols), wanted, product.taps() * product.depth)}};
}

absl::Status EmitMatrixUnit(const Op& op, const Config& config, Scheduler& scheduler) {
  const DeviceInfo& device = scheduler.device();
  if (MatrixSide(device) == 0) return Unsupported("the device has no cooperative matrices");
  const Operand& weights = op.inputs[1].operands()[0];
  const ConstantPtr constant = scheduler.graph().values[weights.value].constant;
  if (weights.type != DataType::kFloat16 &&
      !(scheduler.half_storage() && constant != nullptr && FitsHalf(*constant, weights.type))) {
    return Unsupported("the weights are not float16");
  }
  const Product product = Product::Of(op);
  const int64_t side = MatrixSide(device);
  const int64_t subgroups = config.at("subgroup_count");
  const int64_t rows = side * subgroups * config.at("matrix_rows");
  const int64_t cols = side * config.at("matrix_cols");
  const int64_t block_depth = config.at("block_depth");
  const int64_t depth = product.taps() * product.depth;
  const int64_t split_depth = RoundUp(CeilDiv(depth, config.at("splits")), block_depth);
  const int64_t splits = CeilDiv(depth, split_depth);
  const int64_t threads = subgroups * device.features.subgroup_size;

  KernelWriter kernel = scheduler.Kernel("gemm_matrix_unit", config);
  kernel.Define("MATRIX_SIZE", side);
  kernel.Define("SUBGROUP_COUNT", subgroups);
  kernel.Define("MATRIX_ROWS", config.at("matrix_rows"));
  kernel.Define("MATRIX_COLS", config.at("matrix_cols"));
  kernel.Define("BLOCK_DEPTH", block_depth);
  kernel.Size("SPLIT_DEPTH", split_depth);
  ASSIGN_OR_RETURN(const std::optional<Op> total,
                   DefineProduct(scheduler, kernel, op, product,
                                 {kWidth, DividingWidth(kWidth, product.depth), 0, splits}));
  kernel.Include("staging");
  const int64_t shared_bytes =
      2 * (rows * (block_depth + 8) + block_depth * (cols + 8)) + 4 * subgroups * side * cols;
  RETURN_IF_ERROR(scheduler.Launch(
      kernel, {CeilDiv(product.cols, cols), CeilDiv(product.rows, rows), product.batch * splits},
      {threads, 1, 1},
      {product.flops(), shared_bytes, split_depth * (CeilDiv(rows + cols, threads) + 1)}));
  return total ? scheduler.Schedule(*total) : absl::OkStatus();
}

}  // namespace

Variant MatrixUnitGemmVariant() {
  return {"gemm_matrix_unit",
          {{"subgroup_count", {1, 2, 4}},
           {"matrix_rows", {1, 2}},
           {"matrix_cols", {1, 2, 4}},
           {"block_depth", {16, 32}},
           kSplits},
          MatrixUnitApplies,
          MatrixUnitSuits,
          MatrixUnitDefaults,
          EmitMatrixUnit};
}

}  // namespace litegpu
