#include "common/kernels/mma/mma.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/products/matrix_units.h"
#include "common/kernels/products/quantised_weights.h"

namespace litegpu {

namespace {

std::string Upper(absl::string_view name, absl::string_view ending) {
  return absl::StrCat(absl::AsciiStrToUpper(name), ending);
}

}  // namespace

Grid MmaTiling::Groups(const Product& product) const {
  return {CeilDiv(product.cols, group_cols()), CeilDiv(product.rows, group_rows()), product.batch};
}

MmaWriter::MmaWriter(KernelWriter& kernel, Launcher& launcher)
    : kernel_(kernel), launcher_(launcher) {
  const bool native = HasMma(launcher.device().features);
  if (native) DefineShape(kernel, kMmaShape);
  kernel.needs().half_arithmetic = true;
  kernel.Include(native ? "mma/instructions" : "cpu/mma");
  kernel.Include("mma/tile");
}

bool MmaWriter::DefineWords(absl::string_view name, const Expression& left, int64_t cols) {
  const bool words = cols % kMmaLaneHalves == 0 &&
                     kernel_.RawInput(name, KernelWriter::Raw::kBytes, left, DataType::kFloat16,
                                      {.cols = cols, .width = kMmaLaneHalves});
  kernel_.Flag(Upper(name, "_SPLIT"), !words);
  splits_floats_ |= !words;
  return words;
}

absl::Status MmaWriter::DefineRight(absl::string_view name, const Expression& right,
                                    const Product& product, const Reading& reading,
                                    bool by_column) {
  using enum KernelWriter::Raw;
  const int64_t depth = product.all_depth();
  const std::optional<QuantisedWeights> quantised = QuantisedWeights::Of(right);
  int bits = 0;
  bool split = false;
  if (quantised && quantised->unpacks_to_half() && reading.bricks && depth % kMmaStepHalves == 0 &&
      quantised->ScalesHoldFor(kMmaStepHalves, product.cols)) {
    by_column = false;
    bits = BitsOf(quantised->steps.type);
    RETURN_IF_ERROR(quantised->DefineBricks(kernel_, name, reading));
    kernel_.Input(absl::StrCat(name, "_scales"), quantised->scales, reading);
  } else if (by_column) {
    const std::optional<Expression> turned = Transposed(right, product);
    if (!turned || depth % 4 != 0) return Unsupported("an operand cannot be read by column");
    Reading along = {.cols = depth, .width = kMmaLaneHalves, .layout = Reading::Layout::kRows};
    if (depth % kMmaLaneHalves != 0 ||
        !kernel_.RawInput(name, kBytes, *turned, DataType::kFloat16, along)) {
      along.width = 4;
      kernel_.Input(name, *turned, along);
      split = true;
    }
  } else if (!kernel_.RawInput(name, kHalves, right, DataType::kFloat16, reading)) {
    kernel_.Input(name, right, reading);
    split = true;
  }
  splits_floats_ |= split;
  kernel_.Define(Upper(name, "_BITS"), bits);
  kernel_.Flag(Upper(name, "_SPLIT"), split);
  kernel_.Flag(Upper(name, "_BY_COLUMN"), by_column);
  kernel_.Size(Upper(name, "_K"), depth);
  kernel_.Size(Upper(name, "_COLS"), product.cols);
  kernel_.IncludeFor("mma/right", name);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> MmaWriter::Finish(const MmaTiling& tiling, int64_t own_bytes) {
  constexpr int64_t kTileBytes = kMmaTileRows * kMmaTileCols * 4;
  constexpr int64_t kEmulationBytes = 24;
  const DeviceInfo& device = launcher_.device();
  const bool native = HasMma(device.features);
  if (!native && (!device.software() || device.features.matrix_shapes.empty()))
    return Unsupported("the device has no mma instruction");
  if (splits_floats_ && !launcher_.graph().policy.allows_skipping())
    return Unsupported("its guard has failed");
  if (splits_floats_) kernel_.WatchRange();
  if (!native) own_bytes += tiling.group_size()[0] * kEmulationBytes;
  const int tiles = tiling.tile_rows * tiling.tile_cols;
  const auto bytes = [&](int pass_tiles) {
    return own_bytes + (tiling.slices > 1 ? tiling.subgroups() * pass_tiles * kTileBytes : 0);
  };
  int pass_tiles = tiles;
  while (pass_tiles > 1 &&
         (tiles % pass_tiles != 0 || bytes(pass_tiles) > device.limits.shared_bytes))
    --pass_tiles;
  kernel_.Flag("SPLITS_FLOATS", splits_floats_);
  kernel_.Define("TILE_ROWS", tiling.tile_rows);
  kernel_.Define("TILE_COLS", tiling.tile_cols);
  kernel_.Define("SUBGROUP_ROWS", tiling.subgroup_rows);
  kernel_.Define("SUBGROUP_COLS", tiling.subgroup_cols);
  kernel_.Define("SLICES", tiling.slices);
  kernel_.Define("PASS_TILES", pass_tiles);
  kernel_.Include("mma/results");
  return bytes(pass_tiles);
}

}  // namespace litegpu
