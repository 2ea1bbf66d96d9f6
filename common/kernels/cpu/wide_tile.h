#ifndef LITEGPU_COMMON_KERNELS_CPU_WIDE_TILE_H_
#define LITEGPU_COMMON_KERNELS_CPU_WIDE_TILE_H_

#include <cstdint>

#include "common/codegen/kernel_writer.h"

namespace litegpu {

// The register tile of a product on a CPU with wide threads.
struct WideTile {
  static WideTile For(const DeviceInfo& device, int64_t rows, int64_t cols, int width);
  int rows;
  int vectors;
};

// A panel for each tile.
Reading TilePanels(int64_t cols, int width, int64_t tile_cols);

// Defines `weights(row, col)`, in panels that a thread walks down, and `prefetch_weights(row,
// col)` for a tile's row.
void DefinePanels(KernelWriter& kernel, const Expression& weights, const Reading& reading,
                  int64_t tile_cols, const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_CPU_WIDE_TILE_H_
