// For kernels that pass blocks of both operands through shared memory. Their depth runs through
// all taps, so few input channels waste nothing.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_STAGING_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_STAGING_H_

#include <cstdint>

#include "common/base/integers.h"
#include "common/kernels/products/product.h"

namespace litegpu {

struct Staging {
  Staging(const Product& product, int64_t block_k, int splits)
      : block_k(block_k),
        split_depth(RoundUp(CeilDiv(product.all_depth(), splits), block_k)),
        splits(CeilDiv(product.all_depth(), split_depth)) {}

  int64_t rounds() const { return split_depth / block_k; }

  // For parts/staging.kernel.
  void Define(KernelWriter& kernel, const Product& product) const {
    kernel.Define("BLOCK_K", block_k);
    kernel.Shortcut("WHOLE_BLOCKS", product.all_depth() % block_k == 0);
    kernel.Shortcut("BLOCK_IN_ONE_TAP", product.depth % block_k == 0);
  }

  int64_t block_k;
  int64_t split_depth;
  int64_t splits;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_STAGING_H_
