#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_DEPTHWISE_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_DEPTHWISE_H_

#include <vector>

#include "absl/status/status.h"
#include "common/kernels/base/launcher.h"

namespace litegpu {

inline bool IsDepthwise(const Op& op) {
  const auto* convolution = op.As<Convolution>();
  return convolution != nullptr && convolution->groups == convolution->in_channels &&
         convolution->groups == convolution->out_channels;
}

inline const std::vector<int> kDepthwiseTileX = {1, 2, 4, 7};
inline const std::vector<int> kDepthwiseTileY = {1, 2, 4};

// Whether a kernel can join it with a pointwise convolution: it is small, dense and in a plane.
bool IsPlainDepthwise(const Convolution& convolution);

// Defines what parts/depthwise_taps.kernel expects of `op`, and gives the epilogue for its sums.
// With `dots`, int8 is multiplied in dot products where that can be done.
Expression DefineTaps(KernelWriter& kernel, const Op& op, Reading image, const Reading& filter,
                      bool dots, Graph& graph);

// Each thread of depthwise.kernel computes `tile_y` by `tile_x` pixels of one vector of channels.
struct DepthwiseTiling {
  struct Style {
    // The loop over the patch's lines is unrolled even where the tile has one line.
    bool unroll_lines = false;
    // Padding is skipped by branches, and not masked.
    bool branches = false;
    // Each vector of channels has its weights together.
    bool panels = false;
    bool textures = false;
    bool dots = false;
  };
  absl::Status Launch(const Op& op, const Style& style, Launcher& launcher) const;

  int width = 1;
  int threads = 32;
  int tile_x = 1;
  int tile_y = 1;
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_DEPTHWISE_H_
