#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/products/attention.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"
#include "common/passes/decoding.h"

namespace litegpu {

namespace {

// One of the two products of attention_decoding.kernel. `matrix` is [summed, free], or if
// `by_free` its transpose. The threads that share a sum are its slices.
struct CacheProduct {
  CacheMatrix matrix;
  bool by_free;
  int64_t slices;
  int64_t partial_floats;
  int64_t rounds;
};

struct DecodingAttention {
  static constexpr char kName[] = "attention_decoding";
  static constexpr int kShortestSpan = 32;
  static constexpr int kLongestSpan = 1024;
  // Exporters make a cache of 1,024 a few keys longer.
  static constexpr int kLongestSingleSpan = 1280;
  static Fields<DecodingAttention> Space() {
    return {{"width", &DecodingAttention::width, kWidths},
            {"threads", &DecodingAttention::threads, kRowThreads},
            {"span",
             &DecodingAttention::span,
             {kShortestSpan, 64, 128, 256, 512, kLongestSpan, kLongestSingleSpan}},
            {"subgroups", &DecodingAttention::subgroups}};
  }
  static bool Applies(const Op& op) {
    return Is<Attention>(op) && op.As<Attention>()->scores.rows <= kMostDecodingQueries;
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo&) {
    return IsDecoding(*op.As<Attention>());
  }

  // Short spans keep a GPU busy while most of the cache is masked. A core takes the masked ones in
  // turn, so it must not get many.
  static int LongestSpan(const Op& op, const DeviceInfo& device) {
    constexpr int64_t kShortSpan = 128;
    constexpr int64_t kSpansPerCore = 4;
    const Attention& attention = *op.As<Attention>();
    if (!attention.may_skip) return kLongestSpan;
    const int64_t even = CeilDiv(attention.scores.cols, kSpansPerCore * device.traits.cores);
    return static_cast<int>(std::clamp<int64_t>(CeilPowerOfTwo(even), kShortSpan, kLongestSpan));
  }

  // Spans grow for as long as their groups still fill the device and fit its shared memory.
  static DecodingAttention Defaults(const Op& op, const DeviceInfo& device) {
    constexpr int64_t kGroupsPerCore = 2;
    const MatMul& scores = op.As<Attention>()->scores;
    DecodingAttention choice;
    // A thread holds a vector of sums for each query, and as much again beside them.
    const bool vectors_fit = scores.rows * 4 * 2 <= device.traits.registers;
    choice.width = vectors_fit ? device.traits.vector_width : 1;
    choice.threads = 128;
    choice.subgroups = device.features.subgroup_arithmetic;
    if (const auto single = choice.InOneDispatch(op, device)) return *single;
    while (choice.threads > 32 && (choice.threads > device.limits.group_size ||
                                   choice.SharedBytes(op, device) > device.limits.shared_bytes / 2))
      choice.threads /= 2;
    while (choice.span < std::min<int64_t>(LongestSpan(op, device), scores.cols)) {
      DecodingAttention longer = choice;
      longer.span *= 2;
      if (scores.batch * CeilDiv(scores.cols, longer.span) < device.traits.cores * kGroupsPerCore ||
          longer.SharedBytes(op, device) > device.limits.shared_bytes / 2)
        break;
      choice = longer;
    }
    return choice;
  }

  // One core reads a small cache in less time than a second dispatch would take to join its spans.
  std::optional<DecodingAttention> InOneDispatch(const Op& op, const DeviceInfo& device) const {
    constexpr int64_t kMostHeadElements = 136 << 10;
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    if (device.traits.cheap_dispatches || scores.cols > kLongestSingleSpan ||
        scores.cols * (scores.depth + cols) > kMostHeadElements)
      return std::nullopt;
    DecodingAttention single = *this;
    single.span = static_cast<int>(
        std::clamp<int64_t>(CeilPowerOfTwo(scores.cols), kShortestSpan, kLongestSingleSpan));
    if (single.span > 128 && device.limits.group_size >= 256) single.threads = 256;
    if (single.GroupRows(op, device) == 1) single.width = 4;
    if (single.threads > device.limits.group_size ||
        single.SharedBytes(op, device) > device.limits.shared_bytes)
      return std::nullopt;
    return single;
  }

  bool OneSpan(const Op& op) const { return op.As<Attention>()->scores.cols <= span; }
  // The queries of a head share a group, and so its loads, unless that leaves a GPU empty.
  int64_t GroupRows(const Op& op, const DeviceInfo& device) const {
    const MatMul& scores = op.As<Attention>()->scores;
    const bool apart = OneSpan(op) && scores.batch < 4 * int64_t{device.traits.cores};
    return apart ? 1 : scores.rows;
  }

  int Width(const Op& op) const {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    return DividingWidth(width, std::gcd(scores.depth, cols));
  }

  // A group has `summed` by `free` of the product, for each of its `rows`.
  CacheProduct Plan(const Op& op, Attention::Input input, int64_t rows, int64_t summed,
                    int64_t free) const {
    constexpr int64_t kMostSlices = 16;
    const CacheMatrix matrix = CacheMatrix::Of(op, input);
    const bool by_free = matrix.by_row == (input == Attention::kKeys);
    const int64_t steps = summed / Width(op);
    const int64_t sums = by_free ? free : free / Width(op);
    // Two neighbours read a whole sector.
    const int64_t least = by_free && threads >= 64 ? 2 : 1;
    const int64_t slices = std::min({std::max(threads / sums, least), kMostSlices, steps});
    return {.matrix = matrix,
            .by_free = by_free,
            .slices = slices,
            .partial_floats = slices * rows * free,
            .rounds = CeilDiv(sums * slices, threads) * (CeilDiv(steps, slices) + 2)};
  }
  CacheProduct KeysProduct(const Op& op, int64_t rows) const {
    return Plan(op, Attention::kKeys, rows, op.As<Attention>()->scores.depth, span);
  }
  CacheProduct ValuesProduct(const Op& op, int64_t rows) const {
    return Plan(op, Attention::kValues, rows, span, op.As<Attention>()->cols);
  }
  int64_t PartialFloats(const Op& op, int64_t rows) const {
    return std::max(KeysProduct(op, rows).partial_floats, ValuesProduct(op, rows).partial_floats);
  }
  int64_t FactorFloats(const Op& op, int64_t rows) const {
    return rows * std::max<int64_t>(op.As<Attention>()->scores.depth, span);
  }
  int64_t SharedBytes(const Op& op, const DeviceInfo& device) const {
    const int64_t rows = GroupRows(op, device);
    return (PartialFloats(op, rows) + FactorFloats(op, rows) + rows * threads +
            2 * kMostDecodingQueries) *
           4;
  }
  // A short single span is not worth the search.
  bool Skips(const Op& op) const {
    const Attention& attention = *op.As<Attention>();
    return attention.may_skip && attention.scores.cols > std::min(span, 128);
  }

  void DefineCommon(KernelWriter& kernel, const Op& op) const {
    kernel.DefineTypes(Arithmetic::kFloat, Width(op));
    kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, Width(op)));
    kernel.Define("COLS", op.As<Attention>()->cols);
    kernel.Flag("SKIPS", Skips(op));
    kernel.Size("SPANS", CeilDiv(op.As<Attention>()->scores.cols, span));
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    // Tuning times a cache with nothing masked, which would hide what longer spans cost.
    if (const int longest = LongestSpan(op, launcher.device()); span > longest && !OneSpan(op))
      return DecodingAttention{width, threads, longest, subgroups}.Emit(op, launcher);
    const int lanes = Width(op);
    const int64_t spans = CeilDiv(scores.cols, span);
    const int64_t group_rows = GroupRows(op, launcher.device());
    const CacheProduct keys = KeysProduct(op, group_rows);
    const CacheProduct values = ValuesProduct(op, group_rows);

    KernelWriter kernel = launcher.Kernel("attention_decoding");
    DefineCommon(kernel, op);
    kernel.needs().subgroup_arithmetic = subgroups;
    kernel.Define("ROWS", group_rows);
    kernel.Size("HEAD_ROWS", scores.rows);
    kernel.Define("HEAD_DIM", scores.depth);
    kernel.Define("SPAN", span);
    kernel.Define("PARTIAL_FLOATS", PartialFloats(op, group_rows));
    kernel.Define("FACTOR_VECTORS", FactorFloats(op, group_rows) / lanes);
    kernel.Flag("ONE_SPAN", spans == 1);
    kernel.Flag("RAGGED", !kernel.Holds("whole vectors", scores.cols % lanes == 0));
    kernel.Define("ADDERS", std::min(threads, 16));
    DefineMasking(kernel);
    kernel.Size("KEYS", scores.cols);
    kernel.Input("queries", op.inputs[Attention::kQueries], {.cols = scores.depth, .width = lanes});
    kernel.Formula("score", op.inputs[Attention::kFormula], {.cols = scores.cols, .width = lanes},
                   /*results=*/1);
    const auto define = [&](const std::string& name, const CacheProduct& product) {
      kernel.Input(name, product.matrix.elements,
                   {.cols = product.matrix.row_length, .width = lanes});
      kernel.Flag(absl::StrCat(absl::AsciiStrToUpper(name), "_BY_FREE"), product.by_free);
      kernel.Define(absl::StrCat(absl::AsciiStrToUpper(name), "_SLICES"), product.slices);
    };
    define("keys", keys);
    define("values", values);

    // Each span's mixed values are followed by a vector of its peak, and one of its total.
    const int64_t record = cols + int64_t{2} * lanes;
    const int64_t rows = scores.batch * scores.rows;
    std::optional<Operand> records;
    if (spans > 1) records = launcher.Scratch(DataType::kFloat32, rows * spans * record);
    if (Skips(op) && !records) kernel.WatchRange();
    kernel.Output(records ? IntoScratch(op, *records) : op, records ? record : cols, lanes);
    const int64_t other_rounds =
        CeilDiv(group_rows * (2 * scores.depth + int64_t{3} * span + cols) / lanes, threads) +
        int64_t{4} * std::min(threads, 16);
    RETURN_IF_ERROR(launcher.Launch(kernel, {spans, scores.batch, scores.rows / group_rows},
                                    {threads, 1, 1},
                                    {.flops = Flops(op),
                                     .shared_bytes = SharedBytes(op, launcher.device()),
                                     .rounds = keys.rounds + values.rounds + other_rounds}));
    return records ? Merge(op, *records, launcher) : absl::OkStatus();
  }

  absl::Status Merge(const Op& op, const Operand& records, Launcher& launcher) const {
    const auto& [scores, cols, may_skip] = *op.As<Attention>();
    const int lanes = Width(op);
    const int slices = std::min(threads, 8);
    const int group_x = std::min(threads / slices, 8);
    KernelWriter kernel = launcher.Kernel("attention_merge");
    DefineCommon(kernel, op);
    kernel.Define("SLICES", slices);
    kernel.Input("records", Expression::Load(records),
                 {.cols = cols + int64_t{2} * lanes, .width = lanes});
    if (Skips(op)) kernel.WatchRange();
    kernel.Output(op, cols, lanes);
    return launcher.Launch(kernel, {CeilDiv(cols / lanes, group_x), scores.batch * scores.rows, 1},
                           {group_x, slices, 1},
                           {.flops = 2.0 * static_cast<double>(records.view.count()),
                            .shared_bytes = int64_t{group_x} * slices * lanes * 4,
                            .rounds = 2 * CeilDiv(CeilDiv(scores.cols, span), slices)});
  }

  int width = 1;
  int threads = 32;
  // The keys that one group takes.
  int span = kShortestSpan;
  bool subgroups = false;
};

}  // namespace

Variant DecodingAttentionVariant() { return VariantOf<DecodingAttention>(); }

}  // namespace litegpu
