#include "common/kernels/cpu/wide_tile.h"

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/base/integers.h"

namespace litegpu {

// AVX2 has 16 vector registers; AVX-512 and NEON have 32. There are few sizes of
// tile, since each is a program that is slow to compile.
WideTile WideTile::For(const DeviceInfo& device, int64_t rows, int64_t cols, int width) {
  const bool few_registers = device.traits.vector_width == 8;
  const int64_t across = CeilDiv(cols, width);
  int vectors = (!few_registers || rows == 1) && RoundUp(across, 4) * 8 <= across * 9 ? 4 : 2;
  if (across == 1) vectors = 1;
  if (rows == 1) return {1, vectors};
  return {vectors * 8 <= (few_registers ? 12 : 24) ? 8 : 6, vectors};
}

void DefinePanels(KernelWriter& kernel, const Expression& weights, int64_t cols, int width,
                  int64_t panel, const DeviceInfo& device) {
  const std::optional<KernelWriter::Addressed> packed = kernel.Input(
      "weights", weights,
      {.cols = cols, .width = width, .layout = Reading::Layout::kPanels, .panel = panel});
  kernel.Define("prefetch_weights(row, col)",
                packed && HasSerialCores(device)
                    ? absl::StrCat("PREFETCH(", packed->element_bits, ", ", packed->buffer, ", ",
                                   packed->macro, "(row, col))")
                    : "");
}

}  // namespace litegpu
