// What the kernels for tensor cores share. They stage operands in chunks of 16 bytes.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_MATRIX_UNITS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_MATRIX_UNITS_H_

#include <algorithm>
#include <optional>

#include "common/kernels/base/launcher.h"

namespace litegpu {

// The device's largest shape for float16, or for int8.
inline std::optional<MatrixShape> FindShape(const DeviceInfo& device, bool integers) {
  const auto& shapes = device.features.matrix_shapes;
  const auto found = std::ranges::find(
      shapes, integers ? MatrixShape::Types::kInt8IntoInt32 : MatrixShape::Types::kHalfIntoFloat,
      &MatrixShape::types);
  return found != shapes.end() ? std::optional(*found) : std::nullopt;
}

inline void DefineShape(KernelWriter& kernel, const MatrixShape& shape) {
  kernel.needs().matrices = true;
  kernel.needs().full_subgroups = true;
  kernel.Define("MATRIX_ROWS", shape.rows);
  kernel.Define("MATRIX_COLS", shape.cols);
  kernel.Define("MATRIX_K", shape.depth);
}

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_MATRIX_UNITS_H_
