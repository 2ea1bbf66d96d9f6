#include "common/kernels/cpu/wide_tile.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

// There are few sizes of tile, since each is a program that is slow to compile.
WideTile WideTile::For(const DeviceInfo& device, int64_t rows, int64_t cols, int width) {
  const bool few_registers = device.traits.vector_width == 8;
  const int vectors = TileVectors(device, cols, width, /*one_row=*/rows == 1);
  if (rows == 1) return {1, vectors};
  return {vectors * 8 <= (few_registers ? 12 : 24) ? 8 : 6, vectors};
}

Reading TilePanels(int64_t cols, int width, int64_t tile_cols) {
  return {.cols = cols, .width = width, .layout = Reading::Layout::kPanels, .panel = tile_cols};
}

void DefinePanels(KernelWriter& kernel, const Expression& weights, const Reading& reading,
                  int64_t tile_cols, const DeviceInfo& device) {
  const std::optional<KernelWriter::Addressed> packed = kernel.Input("weights", weights, reading);
  std::string prefetches;
  for (int64_t col = 0; packed && HasSerialCores(device) && col < tile_cols; col += reading.panel) {
    absl::StrAppend(&prefetches, "PREFETCH(", packed->element_bits, ", ", packed->buffer, ", ",
                    packed->macro, "(row, (col) + ", col, "));");
  }
  kernel.Define("prefetch_weights(row, col)", prefetches);
}

}  // namespace litegpu
