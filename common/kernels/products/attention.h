#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

// The keys as [batch, keys, depth], if they are stored so, in aligned vectors of `width`.
std::optional<Expression> KeysByDepth(const Op& op, int width);

// For parts/masking.kernel.
void DefineMasking(KernelWriter& kernel);

inline const std::vector<int> kAttentionRows = {1, 2, 3, 4, 6};
inline const std::vector<int> kKeyVectors = {1, 2, 4};

// Each thread of attention.kernel has `tile_rows` queries, and `key_vectors` of each block of keys.
struct AttentionTiling {
  // Defines all but how the `lanes` threads that share a query exchange their results.
  absl::Status Define(KernelWriter& kernel, const Op& op, int lanes, int source_width) const;

  bool Skips(const Op& op, int lanes) const;

  int width = 1;
  int tile_rows = 1;
  int key_vectors = 1;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_ATTENTION_H_
