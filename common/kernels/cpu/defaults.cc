// Where a CPU's driver wants other defaults than a GPU's from the variants that both run.

#include <algorithm>
#include <cstdint>
#include <map>

#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/row_products.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

struct Question {
  const Op& op;
  const Graph& graph;
  const DeviceInfo& device;
  bool suits_a_gpu;
};

struct CpuDefaults {
  bool (*suits)(const Question& asked) = [](const Question& asked) { return asked.suits_a_gpu; };
  // Changes a GPU's values.
  void (*adjust)(const Op& op, const DeviceInfo& device, NamedValues& values) = nullptr;
};

bool Never(const Question&) { return false; }

// A thread takes a row by itself, unless lavapipe's lanes would then be idle or loop too long.
int SlicesOfRow(const DeviceInfo& device, int64_t rows, int64_t vectors) {
  const bool alone = HasSerialCores(device) || (rows >= 8 && vectors <= 2048);
  return alone ? 1 : SlicesFor(device, vectors);
}

// For a kernel that goes over each row `passes` times.
void ShareRows(const DeviceInfo& device, int64_t rows, int64_t cols, int64_t passes,
               NamedValues& values) {
  const int64_t vectors = CeilDiv(cols, values.at("width"));
  const int slices = values.at("slices") = SlicesOfRow(device, rows, vectors);
  values.at("subgroups") = 0;
  values.at("splits") = LoopSplitsFor(device, rows * slices, CeilDiv(vectors, slices) * passes);
}

void AdjustRowSums(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const RowReduce& reduce = *op.As<RowReduce>();
  ShareRows(device, reduce.rows, reduce.cols, std::ssize(op.inputs) + 1, values);
}

void AdjustNormalize(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const Normalize& normalize = *op.As<Normalize>();
  const int64_t passes = 3 + StoreRounds(op, normalize.cols, values.at("width"));
  ShareRows(device, normalize.rows, normalize.cols, passes, values);
}

void AdjustReduceRows(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const Reduce& reduce = *op.As<Reduce>();
  values.at("slices") = SlicesOfRow(device, reduce.outer, reduce.length / values.at("width"));
  values.at("subgroups") = 0;
  values.at("steps") = 2048;
}

void AdjustReduceColumns(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const int64_t vectors = CeilDiv(op.As<Reduce>()->inner, values.at("width"));
  values.at("steps") = HasSerialCores(device) ? 256 : 2048;
  if (!HasSerialCores(device) && vectors < 8) return;
  values.at("slices") = 1;
  values.at("lanes") = HasSerialCores(device) ? 1 : vectors >= 32 ? 32 : 8;
}

void AdjustReducePosition(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const Reduce& reduce = *op.As<Reduce>();
  const int64_t columns = reduce.outer * reduce.inner;
  const int slices = values.at("slices") = SlicesOfRow(device, columns, reduce.length / 4);
  values.at("splits") = LoopSplitsFor(device, columns * slices, CeilDiv(reduce.length, slices));
}

void AdjustTopK(const Op&, const DeviceInfo&, NamedValues& values) { values.at("merged") = 4; }

bool SelectionSuits(const Question& asked) {
  const TopK& top = *asked.op.As<TopK>();
  return top.rows * top.length >= 512 && top.length >= 16 * top.k;
}

void AdjustSelection(const Op& op, const DeviceInfo& device, NamedValues& values) {
  AdjustTopK(op, device, values);
  values.at("block") = std::min(values.at("block"), 16);
  values.at("slices") = 1;
}

// With one band for each core, the indices are walked only a few times.
bool ScatterSuits(const Question& asked) {
  return HasSerialCores(asked.device) || asked.suits_a_gpu;
}

void AdjustScatter(const Op& op, const DeviceInfo& device, NamedValues& values) {
  if (HasSerialCores(device)) values.at("width") = VectorWidth(device, op.As<Scatter>()->inner);
}

void AdjustSortedScatter(const Op&, const DeviceInfo&, NamedValues& values) {
  values.at("digit_bits") = 8;
  values.at("steps") = 1024;
  values.at("sorters") = 8;
}

void AdjustSuppress(const Op& op, const DeviceInfo& device, NamedValues& values) {
  const auto wanted = static_cast<int>(CeilPowerOfTwo(op.As<Suppress>()->length / 256));
  values.at("slices") = HasSerialCores(device) ? 1 : std::clamp(wanted, 32, values.at("slices"));
}

bool SortedSuppressSuits(const Question& asked) {
  return !HasSerialCores(asked.device) && asked.suits_a_gpu;
}

void AdjustSortedSuppress(const Op&, const DeviceInfo&, NamedValues& values) {
  values.at("block") = 256;
  values.at("parts") = 1;
}

void AdjustDeltaRule(const Op&, const DeviceInfo& device, NamedValues& values) {
  if (HasSerialCores(device)) values.at("lanes") = 1;
}

void AdjustDecoding(const Op&, const DeviceInfo& device, NamedValues& values) {
  values.at("threads") = HasSerialCores(device) ? 1 : 32;
  values.at("subgroups") = 0;
}

// Each thread takes the whole depth of its columns.
void WithoutSlices(const Op&, const DeviceInfo& device, NamedValues& values) {
  values.at("lanes") = HasSerialCores(device) ? 1 : 8;
  values.at("slices") = 1;
}

bool GatedProductSuits(const Question& asked) {
  const MatMul& product = asked.op.As<GatedProduct>()->product;
  return product.rows * product.depth * product.cols <= 1 << 20 &&
         product.depth <= MostRounds(asked.device, INT32_MAX);
}

void AdjustGatherMatMul(const Op& op, const DeviceInfo& device, NamedValues& values) {
  if (HasSerialCores(device)) WithoutSlices(op, device, values);
}

bool NormedProductsSuit(const Question& asked) {
  return PrefersBricks(asked.device) && PackedWeightsOfRow(asked.op);
}

void AdjustNormedProducts(const Op&, const DeviceInfo&, NamedValues& values) {
  values.at("lanes") = 32;
  values.at("slices") = 1;
}

bool QuantisedGemvSuits(const Question& asked) {
  return Product::Of(asked.op).rows < 16 && asked.suits_a_gpu;
}

// It gains wherever the transforms and the larger weights are small beside the product.
bool WinogradSuits(const Question& asked) {
  const Convolution& convolution = *asked.op.As<Convolution>();
  const auto& [z, y, x] = convolution.window.axes;
  return std::min(convolution.in_channels, convolution.out_channels) >=
             (HasSerialCores(asked.device) ? 48 : 64) &&
         convolution.batch * CeilDiv(y.output, 2) * CeilDiv(x.output, 2) >= 16 &&
         IsConstant(WeightsOf(asked.op), asked.graph);
}

// Only the smaller tile keeps its weights in float16.
void AdjustWinograd(const Op& op, const DeviceInfo& device, NamedValues& values) {
  values.at("width") = VectorWidth(device, op.As<Convolution>()->in_channels);
  if (IsLoadOf(SourceOf(op), DataType::kFloat16)) values.at("tile") = 2;
}

const std::map<absl::string_view, CpuDefaults>& DefaultsByVariant() {
  static const auto& table = *new std::map<absl::string_view, CpuDefaults>{
      {"attention", {.suits = Never}},
      {"attention_decoding", {.adjust = AdjustDecoding}},
      {"attention_matrix_unit", {.suits = Never}},
      {"delta_rule", {.adjust = AdjustDeltaRule}},
      {"gated_product", {GatedProductSuits, WithoutSlices}},
      {"gather_matmul", {.adjust = AdjustGatherMatMul}},
      {"gemm_half", {.suits = Never}},
      {"gemm_matrix_unit", {.suits = Never}},
      {"gemv_quantised", {.suits = QuantisedGemvSuits}},
      {"normalize", {.adjust = AdjustNormalize}},
      {"normed_products", {NormedProductsSuit, AdjustNormedProducts}},
      {"reduce_columns", {.adjust = AdjustReduceColumns}},
      {"reduce_position", {.adjust = AdjustReducePosition}},
      {"reduce_rows", {.adjust = AdjustReduceRows}},
      {"row_sums", {.adjust = AdjustRowSums}},
      {"scan_rows", {.suits = Never}},
      {"scatter", {ScatterSuits, AdjustScatter}},
      {"scatter_sorted", {.adjust = AdjustSortedScatter}},
      {"suppress", {.adjust = AdjustSuppress}},
      {"suppress_sorted", {SortedSuppressSuits, AdjustSortedSuppress}},
      {"top_k", {.adjust = AdjustTopK}},
      {"top_k_selection", {SelectionSuits, AdjustSelection}},
      {"winograd", {WinogradSuits, AdjustWinograd}}};
  return table;
}

}  // namespace

Variant WithCpuDefaults(Variant variant) {
  const auto found = DefaultsByVariant().find(variant.name);
  if (found == DefaultsByVariant().end()) return variant;
  const CpuDefaults cpu = found->second;
  variant.suits = [cpu, suits = variant.suits](const Op& op, const Graph& graph,
                                               const DeviceInfo& device) {
    const bool suits_a_gpu = suits(op, graph, device);
    return HasFewThreads(device) ? cpu.suits({op, graph, device, suits_a_gpu}) : suits_a_gpu;
  };
  if (cpu.adjust == nullptr) return variant;
  variant.defaults = [cpu, gpu = variant](const Op& op, const DeviceInfo& device) {
    Choice choice = {&gpu, gpu.defaults(op, device)};
    if (!HasFewThreads(device)) return choice.values;
    NamedValues values = choice.Named();
    cpu.adjust(op, device, values);
    std::ranges::transform(gpu.space, choice.values.begin(),
                           [&](const Parameter& parameter) { return values.at(parameter.name); });
    return choice.values;
  };
  return variant;
}

}  // namespace litegpu
