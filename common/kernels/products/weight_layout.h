// How a device stores a matrix of weights. That depends on neither the kernel nor the number of
// rows that it multiplies, so all signatures of a model share one copy.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_WEIGHT_LAYOUT_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_WEIGHT_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/codegen/access.h"
#include "common/kernels/products/product.h"

namespace litegpu {

// For `weights` as [depth, cols], and for any one of its operands.
Reading WeightsReading(const Product& product, const Expression& weights, int width, bool texture,
                       const DeviceInfo& device);

// The vectors across a tile, and across its panel, on a CPU with wide threads. One row leaves
// registers for more.
int TileVectors(const DeviceInfo& device, int64_t cols, int width, bool one_row);

// Whether a kernel can read the product's weights in bricks, and scale four of them at once.
bool FitsBricks(const Product& product, const Expression& weights);
// Whether the device has the threads and the registers for such a kernel.
bool PrefersBricks(const DeviceInfo& device);

// Columns of a matrix that are stored together.
struct ColumnRange {
  // Picks them from `rows` rows of `cols`.
  View In(int64_t rows, int64_t cols) const { return View(first, {{rows, cols}, {count, 1}}); }

  int64_t first;
  int64_t count;
};

// The fewest ranges of `cols` columns that each fit a binding. Only the constants count.
std::vector<ColumnRange> RangesThatFit(const Expression& weights, int64_t cols, const Graph& graph,
                                       const DeviceInfo& device);

// Whether `op` joins a product that has several such ranges with other work.
bool FusesWeightsToCut(const Op& op, const Graph& graph, const DeviceInfo& device);

// An op for each such range, if `op` is a matrix product that has several; otherwise none.
absl::StatusOr<std::vector<Op>> CutToFitBindings(const Op& op, const Graph& graph,
                                                 const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_WEIGHT_LAYOUT_H_
