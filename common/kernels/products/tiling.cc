#include "common/kernels/products/tiling.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "common/base/integers.h"
#include "common/base/status.h"

namespace litegpu {

namespace {

// The model counts in the time that one thread takes for one instruction. A load holds the
// first-level cache for several, and a byte that a group has not yet read comes from the second.
constexpr double kLoadTime = 4;
constexpr double kByteTime = 2;
constexpr double kRoundTime = 8;
constexpr double kThreadTime = 60;
constexpr double kStoreTime = 24;
constexpr double kTapTime = 6;
// A group should read whole sectors of the cache.
constexpr double kSectorBytes = 32;

// Slices put their sums in shared memory, and a few threads add them up.
double CombiningTime(const Tiling& tiling, const Traits& traits) {
  if (tiling.slices == 1) return 0;
  const double each_vector = 2 * kLoadTime + 4 + tiling.slices / 2.0;
  return (traits.fast_shared_memory ? 1 : 4) *
         (kThreadTime + each_vector * tiling.tile_rows * tiling.tile_vectors);
}

double Time(const Tiling& tiling, const Product& product, const TileKernel& kernel,
            const TileRound& round, const Traits& traits) {
  const auto group_threads = static_cast<double>(tiling.group_threads());
  const double depth = kernel.step * tiling.slices;
  const double cols = tiling.group_x * tiling.tile_vectors * kernel.width;
  const double bytes =
      static_cast<double>(tiling.group_rows()) * depth * kernel.source_bytes +
      depth * std::max(cols * kernel.weight_bytes, kSectorBytes * kernel.weight_bytes / 4);
  const double each_round =
      kRoundTime + round.arithmetic + kLoadTime * round.loads + kByteTime * bytes / group_threads;
  const double each_tap =
      static_cast<double>(tiling.Rounds(product.depth, kernel.step)) * each_round +
      (product.window ? kTapTime * ((product.mirrored() ? 2 : 1) * tiling.tile_rows + 4) : 0);
  const double each_thread = kThreadTime + kernel.prologue(tiling) +
                             static_cast<double>(product.taps()) * each_tap +
                             CombiningTime(tiling, traits) +
                             kStoreTime * tiling.tile_rows * tiling.tile_vectors / tiling.slices;

  // A core with too few threads waits for memory, and one with none is lost.
  const Grid grid = tiling.Groups(product, kernel.width);
  const int64_t groups = grid[0] * grid[1] * grid[2];
  const double on_a_core = static_cast<double>(CeilDiv(groups, traits.cores)) * group_threads;
  const double full = traits.threads_per_core;
  const double waiting = full * full / (on_a_core + full) / 2;
  return each_thread * (on_a_core + waiting) * (groups < traits.cores ? 2 : 1);
}

}  // namespace

Grid Tiling::Groups(const Product& product, int width) const {
  return {CeilDiv(product.cols, int64_t{group_x} * tile_vectors * width),
          CeilDiv(product.rows, group_rows()), product.batch};
}

Tiling Tiling::Within(const Product& product) const {
  Tiling within = *this;
  within.tile_rows = static_cast<int>(std::min<int64_t>(tile_rows, product.rows));
  return within;
}

absl::StatusOr<int64_t> Tiling::Define(KernelWriter& kernel, const Product& product,
                                       const TileLoop& loop, int64_t room) const {
  const auto [type, width, step, run] = loop;
  constexpr int kMostSums = 32;
  // More would keep other groups off the core.
  constexpr int64_t kMostSharedBytes = 20 << 10;
  const int tile = tile_rows * tile_vectors;
  if (tile > kMostSums) return Unsupported("the tile is larger than any device's registers");
  // A few spare vectors spread the partial sums over the memory banks.
  const int64_t pitch = group_threads() + group_x * group_y % 8;
  const int64_t vector_bytes = pitch * width * BitsOf(StorageOf(type)) / 8;
  const int64_t fitting = std::max<int64_t>(std::min(room, kMostSharedBytes) / vector_bytes, 1);
  const int64_t pass_vectors = CeilDiv(tile, CeilDiv(tile, fitting));
  kernel.Define("TILE_ROWS", tile_rows);
  kernel.Define("TILE_VECTORS", tile_vectors);
  kernel.Define("SLICES", slices);
  kernel.Define("STEP", step);
  kernel.Define("RUN", run);
  kernel.Shortcut("ONE_STEP", Rounds(product.depth, step) == 1);
  kernel.Shortcut("WHOLE_STEPS", product.depth % (int64_t{step} * slices) == 0);
  kernel.Define("PASS_VECTORS", pass_vectors);
  kernel.Define("PASS_PITCH", pitch);
  kernel.Shortcut("WHOLE_COLS", product.cols % (int64_t{group_x} * tile_vectors * width) == 0);
  return slices > 1 ? pass_vectors * vector_bytes : 0;
}

Cost TileCost(double flops, const Product& product, int64_t rounds, int64_t shared_bytes) {
  const bool nested = product.taps() > 1;
  return {.flops = flops,
          .shared_bytes = shared_bytes,
          .rounds = product.taps() * rounds,
          .hot_rounds = nested ? product.taps() : rounds,
          .inner_trips = nested && rounds > 1 ? rounds : 0};
}

double ModelledTime(const Tiling& tiling, const Product& product, const TileKernel& kernel,
                    const DeviceInfo& device) {
  return Time(tiling, product, kernel, kernel.round(tiling.tile_rows, tiling.tile_vectors),
              device.traits);
}

Tiling ChooseTiling(const Product& product, const TileKernel& kernel, const DeviceInfo& device) {
  // With a subgroup or two, a group that uses no shared memory is large enough.
  const int least =
      std::max(device.features.subgroup_size, device.traits.fast_shared_memory ? 64 : 32);
  const int64_t most = std::min<int64_t>(
      device.limits.group_size, device.traits.fast_shared_memory ? 256 : std::max(2 * least, 128));
  const int64_t subgroup = std::clamp<int64_t>(device.features.subgroup_size, 1, most);
  const int64_t vectors = CeilDiv(product.cols, kernel.width);
  Tiling best;
  double best_time = std::numeric_limits<double>::infinity();
  const auto try_groups = [&](Tiling tiling, const TileRound& round) {
    for (const int across : kGroupLanes) {
      for (const int down : kGroupTiles) {
        for (const int slices : kTileSlices) {
          const int threads = across * down * slices;
          if (threads > most) break;
          if (threads < std::min<int64_t>(least, most) || threads % subgroup != 0) continue;
          tiling.group_x = across;
          tiling.group_y = down;
          tiling.slices = slices;
          const double time = Time(tiling, product, kernel, round, device.traits);
          if (time >= best_time || !kernel.allows(tiling)) continue;
          best = tiling;
          best_time = time;
        }
      }
    }
  };
  for (int rows = 1; rows <= std::min<int64_t>(8, product.rows); ++rows) {
    for (int across = 1; across <= std::min<int64_t>(4, vectors); ++across) {
      const TileRound round = kernel.round(rows, across);
      if (rows * across == 1 || round.registers <= device.traits.registers)
        try_groups({.tile_rows = rows, .tile_vectors = across}, round);
    }
  }
  // A texture's address takes more registers than a buffer's, and a tile has many rows.
  best.weights_texture = PrefersTextures(device);
  best.source_texture = PrefersTextures(device) && device.traits.registers > 64;
  return best;
}

}  // namespace litegpu
