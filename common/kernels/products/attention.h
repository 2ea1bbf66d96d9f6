#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

// An attention's keys or values as they are stored: with `by_row` as [batch, keys, channels], and
// otherwise as [batch, channels, keys].
struct CacheMatrix {
  static CacheMatrix Of(const Op& op, Attention::Input input);

  Expression elements;
  bool by_row;
  int64_t row_length;
};

// For parts/masking.kernel.
void DefineMasking(KernelWriter& kernel);

// Defines what the flash attention kernels share: their types and sizes, `score`, and what
// parts/live_keys.kernel expects. If keys may be skipped, that launches the search for the live
// ones.
absl::Status DefineFlashAttention(KernelWriter& kernel, const Op& op, int width,
                                  Launcher& launcher);

inline const std::vector<int> kAttentionRows = {1, 2, 3, 4, 6};
inline const std::vector<int> kKeyVectors = {1, 2, 4};

// Each thread of attention.kernel has `tile_rows` queries, and `key_vectors` of each block of keys.
struct AttentionTiling {
  // Defines all but how the `lanes` threads that share a query exchange their results.
  absl::Status Define(KernelWriter& kernel, const Op& op, int lanes, int source_width,
                      Launcher& launcher) const;

  int width = 1;
  int tile_rows = 1;
  int key_vectors = 1;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_
