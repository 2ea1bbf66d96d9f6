#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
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

// A group has `matrix_rows` matrices of queries, and takes `block_keys` keys at a time.
struct MatrixUnitAttention {
  static constexpr char kName[] = "attention_matrix_unit";
  static constexpr int kWidth = 4;
  static constexpr int kChunk = 8;
  static Fields<MatrixUnitAttention> Space() {
    return {{"subgroups", &MatrixUnitAttention::subgroups, {1, 2, 4}},
            {"block_keys", &MatrixUnitAttention::block_keys, {32, 64, 128}},
            {"matrix_rows", &MatrixUnitAttention::matrix_rows, {1, 2, 4}}};
  }
  static bool InHalves(const Op& op) {
    using enum Attention::Input;
    return std::ranges::all_of(std::array{kQueries, kKeys, kValues}, [&](auto input) {
      return IsLoadOf(op.inputs[input], DataType::kFloat16);
    });
  }
  // Operands of other types are rounded as they are staged, if the result is rounded too.
  static bool Applies(const Op& op) {
    const auto* attention = op.As<Attention>();
    return attention != nullptr && attention->scores.depth % kChunk == 0 &&
           attention->cols % kChunk == 0 &&
           (InHalves(op) || op.destination.type == DataType::kFloat16);
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    return FindShape(device, /*integers=*/false) && op.As<Attention>()->scores.rows >= 8;
  }
  // More queries share each staged block, for as long as nearly every core still has a group.
  static MatrixUnitAttention Defaults(const Op& op, const DeviceInfo& device) {
    const std::optional<MatrixShape> shape = FindShape(device, /*integers=*/false);
    if (!shape) return {};
    const MatMul& scores = op.As<Attention>()->scores;
    MatrixUnitAttention choice = {.subgroups = 4, .block_keys = 64, .matrix_rows = 4};
    const auto fits = [&] {
      return choice.SharedBytes(op, *shape, device) <= device.limits.shared_bytes;
    };
    const auto fills = [&] {
      const int64_t rows = choice.Rows(*shape);
      return scores.batch * CeilDiv(scores.rows, rows) * 5 >= int64_t{device.traits.cores} * 4 &&
             RoundUp(scores.rows, rows) * 4 <= scores.rows * 5;
    };
    while (choice.matrix_rows > 1 && !(fits() && fills())) choice.matrix_rows /= 2;
    if (!fits()) choice.block_keys = 32;
    return choice;
  }

  int64_t Rows(const MatrixShape& shape) const { return int64_t{matrix_rows} * shape.rows; }
  int64_t Threads(const DeviceInfo& device) const {
    return int64_t{subgroups} * device.features.subgroup_size;
  }
  int64_t SharedBytes(const Op& op, const MatrixShape& shape, const DeviceInfo& device) const {
    // Each line of each shared array has 16 spare bytes.
    const auto bytes = [](int64_t lines, int64_t line_bytes) { return lines * (line_bytes + 16); };
    const int64_t rows = Rows(shape);
    const int64_t keys = block_keys;
    const int64_t head = RoundUp(op.As<Attention>()->scores.depth, shape.depth);
    const int64_t cols = RoundUp(op.As<Attention>()->cols, shape.cols);
    const int64_t widest = std::max(head, cols);
    return bytes(rows, 2 * head) + std::max(bytes(keys, 2 * widest), bytes(widest, 2 * keys)) +
           bytes(rows, 2 * keys) + bytes(rows, 4 * std::max(keys, cols)) +
           4 * (Threads(device) + rows + 4);
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const std::optional<MatrixShape> shape = FindShape(device, /*integers=*/false);
    if (!shape) return Unsupported("the device has no tensor cores");
    if (block_keys % shape->depth != 0 || shape->depth % kChunk != 0 || shape->cols % kChunk != 0)
      return Unsupported("the blocks are not whole matrices");
    if (Threads(device) % Rows(*shape) != 0) {
      if (matrix_rows == 1) return Unsupported("the threads cannot share the queries");
      return MatrixUnitAttention{subgroups, block_keys, matrix_rows / 2}.Emit(op, launcher);
    }

    KernelWriter kernel = launcher.Kernel("attention_matrix_unit");
    DefineShape(kernel, *shape);
    RETURN_IF_ERROR(DefineFlashAttention(kernel, op, kWidth, launcher));
    kernel.Define("SUBGROUPS", subgroups);
    kernel.Define("GROUP_ROWS", Rows(*shape));
    kernel.Define("BLOCK_KEYS", block_keys);
    kernel.Define("HEAD_DIM", scores.depth);
    kernel.Define("COLS", cols);
    bool rounds = false;
    const auto define = [&](const std::string& name, const Expression& input, int64_t row_length) {
      const bool raw = row_length % kChunk == 0 &&
                       kernel.RawInput(name, KernelWriter::Raw::kBytes, input, DataType::kFloat16,
                                       {.cols = row_length, .width = kChunk});
      kernel.Flag(absl::StrCat("RAW_", absl::AsciiStrToUpper(name)), raw);
      if (!raw) kernel.Input(name, input, {.cols = row_length, .width = kWidth});
      rounds |= !raw;
    };
    const CacheMatrix keys = CacheMatrix::Of(op, Attention::kKeys);
    const CacheMatrix values = CacheMatrix::Of(op, Attention::kValues);
    kernel.Flag("KEYS_BY_ROW", keys.by_row);
    kernel.Flag("VALUES_BY_ROW", values.by_row);
    define("queries", op.inputs[Attention::kQueries], scores.depth);
    define("keys", keys.elements, keys.row_length);
    define("values", values.elements, values.row_length);
    if (rounds) {
      const Graph& graph = launcher.graph();
      if (!graph.values[op.destination.value].narrowed || !graph.policy.allows_skipping())
        return Unsupported("no guard watches the rounding of the operands");
      kernel.WatchRange();
    }
    kernel.Output(op, cols, kWidth);
    const int64_t blocks = CeilDiv(scores.cols, block_keys);
    return launcher.Launch(kernel, {1, CeilDiv(scores.rows, Rows(*shape)), scores.batch},
                           {Threads(device), 1, 1},
                           {.flops = Flops(op),
                            .shared_bytes = SharedBytes(op, *shape, device),
                            .rounds = blocks + scores.depth / kChunk,
                            .hot_rounds = blocks});
  }

  int subgroups = 2;
  int block_keys = 32;
  int matrix_rows = 1;
};

}  // namespace

Variant MatrixUnitAttentionVariant() { return VariantOf<MatrixUnitAttention>(); }

}  // namespace litegpu
