#include "common/kernels/products/weight_layout.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/products/quantised_weights.h"

namespace litegpu {

namespace {

// A row of a GPU's panel is a cache line, and a step along the depth is a small constant offset.
constexpr int64_t kGpuPanel = 32;

int64_t PanelOf(const Product& product, const Expression& weights, int width,
                const DeviceInfo& device) {
  if (device.traits.wide_threads) {
    // Float weights keep one row waiting whatever their panel, so there the larger tile decides.
    const bool one_row = QuantisedWeights::Of(weights).has_value();
    const int64_t lanes = product.Width(device.traits.vector_width);
    return RoundUp(lanes * TileVectors(device, product.cols, static_cast<int>(lanes), one_row),
                   width);
  }
  const int64_t cols = product.all_cols();
  return cols > kGpuPanel && RoundUp(cols, kGpuPanel) * 8 <= cols * 9 ? kGpuPanel
                                                                      : RoundUp(cols, width);
}

}  // namespace

Reading WeightsReading(const Product& product, const Expression& weights, int width, bool texture,
                       const DeviceInfo& device) {
  const int64_t cols = product.all_cols();
  const int64_t panel = PanelOf(product, weights, width, device);
  // Eight more rows leave room for the epilogue's constants.
  const int64_t rows = product.all_depth() * (product.grouped ? 1 : product.batch) + 8;
  return {.cols = cols,
          .width = width,
          .layout = panel < cols || device.traits.wide_threads ? Reading::Layout::kPanels
                                                               : Reading::Layout::kRows,
          .panel = panel,
          .bricks = PrefersBricks(device) && FitsBricks(product, weights),
          .texture = texture && rows * RoundUp(cols, kGpuPanel) / 4 <= device.features.most_texels};
}

// AVX2 has 16 vector registers; AVX-512 and NEON have 32.
int TileVectors(const DeviceInfo& device, int64_t cols, int width, bool one_row) {
  const int64_t across = CeilDiv(cols, width);
  if (across == 1) return 1;
  return (device.traits.vector_width != 8 || one_row) && RoundUp(across, 4) * 8 <= across * 9 ? 4
                                                                                              : 2;
}

bool FitsBricks(const Product& product, const Expression& weights) {
  const std::optional<QuantisedWeights> quantised = QuantisedWeights::Of(weights);
  if (!quantised || product.batch != 1 || product.window || product.cols == 1) return false;
  const int64_t step = quantised->step();
  return product.depth % step == 0 && quantised->ScalesHoldFor(step, product.cols);
}

bool PrefersBricks(const DeviceInfo& device) {
  constexpr int kLeastRegisters = 64;
  return !device.traits.wide_threads && device.traits.registers >= kLeastRegisters;
}

std::vector<ColumnRange> RangesThatFit(const Expression& weights, int64_t cols, const Graph& graph,
                                       const DeviceInfo& device) {
  // A multiple of every default panel, so that only the last range is padded.
  constexpr int64_t kUnit = 64;
  double bytes = 0;
  for (const Operand& operand : weights.operands()) {
    if (graph.values[operand.value].constant != nullptr) bytes += Traffic(operand, operand.type);
  }
  const double unit_bytes = bytes / static_cast<double>(cols) * kUnit;
  // The rest is for padding, and for the small constants where bindings are few.
  const double room = static_cast<double>(device.limits.binding_bytes) * 7 / 8;
  if (bytes <= room) return {{0, cols}};
  const int64_t units = CeilDiv(cols, kUnit);
  const int64_t parts =
      CeilDiv(units, std::max<int64_t>(static_cast<int64_t>(room / unit_bytes), 1));
  const int64_t each = CeilDiv(units, parts) * kUnit;
  std::vector<ColumnRange> ranges;
  for (int64_t first = 0; first < cols; first += each)
    ranges.push_back({first, std::min(each, cols - first)});
  return ranges;
}

bool FusesWeightsToCut(const Op& op, const Graph& graph, const DeviceInfo& device) {
  const auto* row = op.As<RowProduct>();
  return row != nullptr && RangesThatFit(WeightsOf(op), row->cols, graph, device).size() > 1;
}

absl::StatusOr<std::vector<Op>> CutToFitBindings(const Op& op, const Graph& graph,
                                                 const DeviceInfo& device) {
  std::vector<Op> parts;
  const auto* whole = op.As<MatMul>();
  if (whole == nullptr) return parts;
  const std::vector<ColumnRange> ranges = RangesThatFit(WeightsOf(op), whole->cols, graph, device);
  if (ranges.size() == 1) return parts;
  for (const ColumnRange& range : ranges) {
    const View results = range.In(whole->batch * whole->rows, whole->cols);
    std::optional<Expression> weights =
        WeightsOf(op).Select(range.In(whole->batch * whole->depth, whole->cols));
    std::optional<Expression> epilogue = op.epilogue.Select(results);
    std::optional<View> place = op.destination.view.Select(results);
    if (!weights || !epilogue || !place)
      return Unsupported("weights that are above the device's bindings cannot be cut by columns");
    Op& part = parts.emplace_back(op);
    std::get<MatMul>(part.primitive).cols = range.count;
    part.inputs[MatMul::kWeights] = *std::move(weights);
    part.epilogue = *std::move(epilogue);
    part.destination.view = *std::move(place);
  }
  return parts;
}

}  // namespace litegpu
