#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/codegen/kernel_writer.h"
#include "common/graph/graph.h"

namespace litegpu {

// Constant int2, int4, uint4 or int8 weights, less any zero points, times constant scales.
struct QuantisedWeights {
  // Whether `weights` has the form, constant or not.
  static std::optional<QuantisedWeights> Of(const Expression& weights);

  // Whether each run of `run` rows, in a matrix of `cols`, has one scale and one zero point for
  // each column.
  bool ScalesHoldFor(int64_t run, int64_t cols) const;
  // Whether every weight that the scales allow is a normal float16.
  bool FitsHalf(const Graph& graph) const;

  bool symmetric() const { return !zero_points && steps.type != DataType::kUint4; }
  // Kernels for tensor cores make float16 of these with a few bit operations.
  bool unpacks_to_half() const { return symmetric() && steps.type != DataType::kInt2; }

  // The depth that a kernel takes at a time: four bricks, or the usual block if that is less.
  int step() const { return std::min(4 * BrickRows(steps.type), 32); }
  // Defines `scales`, and all that parts/packed_weights.kernel expects.
  void DefineUnpacking(KernelWriter& kernel, const Reading& reading) const;
  // Defines `name(row of bricks, col)`, also where `reading` would not have bricks.
  absl::Status DefineBricks(KernelWriter& kernel, absl::string_view name, Reading reading) const;

  Operand steps;
  // A load or a literal.
  Expression scales;
  // Floats, from at most one load.
  std::optional<Expression> zero_points = std::nullopt;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_QUANTISED_WEIGHTS_H_
