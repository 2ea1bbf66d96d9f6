#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_SLICED_COLUMNS_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_SLICED_COLUMNS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/graph/work.h"
#include "common/kernels/base/launcher.h"
#include "common/kernels/products/product.h"

namespace litegpu {

// A GEMV's group: `lanes` threads along x each take a vector of columns, and `slices` threads along
// y share K, with parts/slices.kernel.
struct SlicedColumns {
  // The grid's x counts columns here, and a thread goes `rounds` times round its loop along K.
  absl::Status Launch(const Op& op, KernelWriter& kernel, Grid grid, int64_t rounds,
                      Launcher& launcher) const {
    const int64_t group_cols = int64_t{lanes} * width;
    kernel.Define("SLICES", slices);
    grid[0] = CeilDiv(grid[0], group_cols);
    return launcher.Launch(
        kernel, grid, {lanes, slices, 1},
        {.flops = Flops(op),
         .shared_bytes = ByteCount(StorageOf(SourceOf(op).type()), group_cols * slices),
         .rounds = rounds,
         .hot_rounds = rounds});
  }

  int width = 1;
  int lanes = 4;
  int slices = 8;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_SLICED_COLUMNS_H_
