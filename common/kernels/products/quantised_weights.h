#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/codegen/kernel_writer.h"
#include "common/graph/graph.h"

namespace litegpu {

// Constant int4 or int8 weights times constant scales, with no zero point.
struct QuantisedWeights {
  // Whether `weights` has the form, constant or not.
  static std::optional<QuantisedWeights> Of(const Expression& weights);

  // Whether each run of `run` rows, in a matrix of `cols`, has one scale for each column.
  bool ScalesHoldFor(int64_t run, int64_t cols) const;
  // Whether every weight that the scales allow is a normal float16.
  bool FitsHalf(const Graph& graph) const;

  // The depth of four bricks, which is what a kernel takes at a time.
  int step() const { return 4 * BrickRows(steps.type); }
  // Defines `name(row of bricks, col)`, also where `reading` would not have bricks.
  absl::Status DefineBricks(KernelWriter& kernel, absl::string_view name, Reading reading) const;

  Operand steps;
  // A load or a literal.
  Expression scales;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_
