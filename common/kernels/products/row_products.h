// What the kernels share that multiply one row, which they keep in shared memory, with quantised
// weights.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/quantised_weights.h"

namespace litegpu {

struct RowProducts {
  struct Part {
    // As `name_0`, `name_1` and so on.
    std::string Named(absl::string_view name) const { return absl::StrCat(name, "_", index); }
    Reading Stored(int width, const DeviceInfo& device) const;

    int index;
    Product product;
    Expression weights;
    QuantisedWeights quantised;
  };

  // Of a NormedProducts, or of a product of one row as one with no sums, if all weights fit bricks.
  static std::optional<RowProducts> Of(const Op& op);

  int step() const { return parts.front().quantised.step(); }
  int64_t result_cols() const { return op.destination.view.count(); }

  // Defines all that parts/normed_row.kernel expects, with each part's scales, and includes it.
  // Gives the number of groups, each of which takes `group_cols` columns of one part.
  int64_t Define(KernelWriter& kernel, int width, int64_t group_cols,
                 const DeviceInfo& device) const;

  Op op;
  NormedProducts normed;
  std::vector<Part> parts;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_ROW_PRODUCTS_H_
