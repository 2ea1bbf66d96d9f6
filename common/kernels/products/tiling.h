// How the threads of a GPU share a product, for the kernels that use parts/tile.kernel.

#ifndef LITEGPU_COMMON_KERNELS_PRODUCTS_TILING_H_
#define LITEGPU_COMMON_KERNELS_PRODUCTS_TILING_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/integers.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/product.h"

namespace litegpu {

inline const std::vector<int> kTileRows = {1, 2, 3, 4, 5, 6, 7, 8, 12};
inline const std::vector<int> kTileVectors = {1, 2, 3, 4, 5, 6, 7, 8};
inline const std::vector<int> kGroupLanes = {1, 2, 4, 8, 16, 32};
inline const std::vector<int> kGroupTiles = {1, 2, 3, 4, 5, 7, 8, 16, 32, 64};
inline const std::vector<int> kTileSlices = {1, 2, 4, 8, 16, 32, 64};

// What a kernel's hot loop works on.
struct TileLoop {
  Arithmetic type = Arithmetic::kFloat;
  int width = 4;
  // The depth that a round takes.
  int step = 4;
  // How many of a thread's vectors are side by side.
  int run = 1;
};

// Each thread sums a tile of `tile_rows` by `tile_vectors`. A group has `group_x` threads across
// and `group_y` down, `slices` times over: the slices share the depth.
struct Tiling {
  int64_t group_threads() const { return int64_t{group_x} * group_y * slices; }
  int64_t group_rows() const { return int64_t{group_y} * tile_rows; }
  Grid group_size() const { return {group_x, int64_t{group_y} * slices, 1}; }
  Grid Groups(const Product& product, int width) const;
  // How often a thread goes round its loop over `depth`, taking `step` of it each time.
  int64_t Rounds(int64_t depth, int64_t step) const { return CeilDiv(depth, step * slices); }

  // With no more rows in a tile than the product has.
  Tiling Within(const Product& product) const;
  // Defines what parts/tile.kernel expects, and gives the shared memory that it takes, `room` at
  // most.
  absl::StatusOr<int64_t> Define(KernelWriter& kernel, const Product& product, const TileLoop& loop,
                                 int64_t room) const;

  int tile_rows = 1;
  int tile_vectors = 1;
  int group_x = 4;
  int group_y = 8;
  int slices = 1;
  // An operand is read through the texture cache, if it is small enough to be a texture.
  bool source_texture = false;
  bool weights_texture = false;
};

// The space of a variant that has no parameters but its tiling.
template <typename T>
Fields<T> TilingFields() {
  return {{"tile_rows", &Tiling::tile_rows, kTileRows},
          {"tile_vectors", &Tiling::tile_vectors, {1, 2, 3, 4}, &Tiling::tile_rows},
          {"group_x", &Tiling::group_x, kGroupLanes},
          {"group_y", &Tiling::group_y, kGroupTiles, &Tiling::group_x},
          {"slices", &Tiling::slices, kTileSlices, &Tiling::group_y},
          {"source_texture", &Tiling::source_texture},
          {"weights_texture", &Tiling::weights_texture}};
}

// Lets the tile step through `source` and `weights`.
inline void DefineCursors(KernelWriter& kernel, const Product& product) {
  kernel.Cursor("source", product.window ? 1 : product.rows);
  kernel.Cursor("weights", product.all_depth());
}

// For a launch in which each thread goes `rounds` times round its loop over one tap's depth.
Cost TileCost(double flops, const Product& product, int64_t rounds, int64_t shared_bytes);

// What one thread does in one round of a kernel's hot loop.
struct TileRound {
  int registers;
  // Instructions, with loads apart.
  int arithmetic;
  int loads;
};

struct TileKernel {
  int width = 4;
  // The depth that a round takes.
  int step = 4;
  double source_bytes = 4;
  double weight_bytes = 4;
  std::function<TileRound(int rows, int vectors)> round;
  // The instructions that each thread takes before its hot loop.
  std::function<double(const Tiling&)> prologue = [](const Tiling&) { return 0; };
  // Rules a tiling out.
  std::function<bool(const Tiling&)> allows = [](const Tiling&) { return true; };
};

// How long a rough model of the device expects a product to take, in instructions of one core.
double ModelledTime(const Tiling& tiling, const Product& product, const TileKernel& kernel,
                    const DeviceInfo& device);

// The tiling that it expects to finish first.
Tiling ChooseTiling(const Product& product, const TileKernel& kernel, const DeviceInfo& device);

}  // namespace litegpu

#endif  // LITEGPU_COMMON_KERNELS_PRODUCTS_TILING_H_
