#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/attention.h"
#include "common/kernels/products/matrix_units.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"

namespace litegpu {

namespace {

struct MatrixUnitAttention {
  static constexpr char kName[] = "attention_matrix_unit";
  static Fields<MatrixUnitAttention> Space() {
    return {{"subgroups", &MatrixUnitAttention::subgroups, {1, 2, 4}},
            {"block_keys", &MatrixUnitAttention::block_keys, {32, 64, 128}}};
  }
  static bool Applies(const Op& op) {
    using enum Attention::Input;
    return Is<Attention>(op) &&
           std::ranges::all_of(std::array{kQueries, kKeys, kValues}, [&](auto input) {
             return IsLoadOf(op.inputs[input], DataType::kFloat16);
           });
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    return FindShape(device, /*integers=*/false) && !HasFewThreads(device) &&
           op.As<Attention>()->scores.rows >= 8;
  }
  // Wide subgroups need a long block for each thread to have some of its keys.
  static MatrixUnitAttention Defaults(const Op& op, const DeviceInfo& device) {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const bool long_blocks = device.features.subgroup_size > 32 && scores.cols > 64 &&
                             std::max(scores.depth, cols) <= 64;
    return {.subgroups = 4, .block_keys = long_blocks ? 128 : 64};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum Attention::Input;
    constexpr int kWidth = 4;
    constexpr int kChunk = 8;
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const std::optional<MatrixShape> shape = FindShape(launcher.device(), /*integers=*/false);
    if (!shape) return Unsupported("the device has no tensor cores");
    const int64_t threads = int64_t{subgroups} * launcher.device().features.subgroup_size;
    if (scores.depth % shape->depth != 0 || cols % shape->cols != 0 ||
        block_keys % shape->depth != 0 || shape->depth % kChunk != 0 || shape->cols % kChunk != 0 ||
        threads % shape->rows != 0)
      return Unsupported("the heads are not whole matrices");

    KernelWriter kernel = launcher.Kernel("attention_matrix_unit");
    DefineShape(kernel, *shape);
    kernel.DefineTypes(Arithmetic::kFloat, kWidth);
    kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, kWidth));
    kernel.Define("SUBGROUPS", subgroups);
    kernel.Define("BLOCK_KEYS", block_keys);
    kernel.Define("DEPTH", scores.depth);
    kernel.Define("COLS", cols);
    kernel.Size("ROWS", scores.rows);
    kernel.Size("KEYS", scores.cols);
    const auto chunks = [&](absl::string_view name, const Expression& input, int64_t row_length) {
      return kernel.RawInput(name, KernelWriter::Raw::kBytes, input, DataType::kFloat16,
                             {.cols = row_length, .width = kChunk});
    };
    const std::optional<Expression> keys = KeysByDepth(op, kChunk);
    if (!keys || !chunks("queries", op.inputs[kQueries], scores.depth) ||
        !chunks("keys", *keys, scores.depth) || !chunks("values", op.inputs[kValues], cols))
      return Unsupported("the operands are not stored in whole chunks");
    kernel.Formula("score", op.inputs[kFormula], {.cols = scores.cols, .width = kWidth},
                   /*results=*/1);
    kernel.Output(op, cols, kWidth);

    // Each row of each shared array has 16 spare bytes.
    const auto bytes = [](int64_t rows, int64_t row_bytes) { return rows * (row_bytes + 16); };
    const int64_t shared_bytes =
        bytes(shape->rows, 2 * scores.depth) + bytes(block_keys, 2 * std::max(scores.depth, cols)) +
        bytes(shape->rows, 2 * int64_t{block_keys}) + bytes(shape->rows, 4 * int64_t{block_keys}) +
        bytes(shape->rows, 4 * cols) + 4 * (threads + shape->rows);
    const int64_t blocks = CeilDiv(scores.cols, block_keys);
    return launcher.Launch(
        kernel, {1, CeilDiv(scores.rows, shape->rows), scores.batch}, {threads, 1, 1},
        {.flops = Flops(op), .shared_bytes = shared_bytes, .rounds = blocks, .hot_rounds = blocks});
  }

  int subgroups = 2;
  int block_keys = 32;
};

}  // namespace

Variant MatrixUnitAttentionVariant() { return VariantOf<MatrixUnitAttention>(); }

}  // namespace litegpu
