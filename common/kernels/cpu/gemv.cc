#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/products/row_products.h"

namespace litegpu {

namespace {

struct CpuGemv {
  static constexpr char kName[] = "cpu_gemv";
  static constexpr int kVectors = 4;
  static Fields<CpuGemv> Space() { return {{"panels", &CpuGemv::panels, {1, 2, 4, 8, 16}}}; }
  static bool Applies(const Op& op) { return RowProducts::Of(op).has_value(); }
  // A small product is not worth a program of its own.
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    constexpr double kLeastFlops = 1 << 17;
    return HasSerialCores(device) && (Is<NormedProducts>(op) || (Flops(op) >= kLeastFlops &&
                                                                 IsConstant(WeightsOf(op), graph)));
  }
  // Each group repeats the norm, but a few for each core even out their times.
  static CpuGemv Defaults(const Op& op, const DeviceInfo& device) {
    const int64_t all =
        op.destination.view.count() / (int64_t{kVectors} * device.traits.vector_width);
    CpuGemv choice;
    while (choice.panels < 16 && all >= int64_t{choice.panels} * 16 * device.traits.cores)
      choice.panels *= 2;
    return choice;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    const std::optional<RowProducts> row = RowProducts::Of(op);
    if (!row || !HasSerialCores(device)) return Unsupported("it needs a CPU's wide threads");
    const int width = device.traits.vector_width;
    const int64_t depth = row->normed.depth;
    KernelWriter kernel = launcher.Kernel("cpu/cpu_gemv");
    const int64_t groups = row->Define(kernel, width, int64_t{panels} * kVectors * width, device);
    kernel.Define("VECTORS", kVectors);
    kernel.Define("BITS", BitsOf(row->parts.front().quantised.steps.type));
    const bool one_scale = std::ranges::all_of(row->parts, [&](const RowProducts::Part& part) {
      return part.quantised.ScalesHoldFor(depth, part.product.cols);
    });
    kernel.Define("RUN", one_scale ? depth : row->step());
    for (const RowProducts::Part& part : row->parts) {
      const Reading stored = part.Stored(width, device);
      const std::optional<KernelWriter::Addressed> packed =
          kernel.Input(part.Named("steps"), Expression::Load(part.quantised.steps), stored);
      // Rows that repeat are stored once, so they would not follow each other.
      if (!packed || part.quantised.steps.view.Repeats())
        return Unsupported("the weights cannot be repacked");
      kernel.Define(part.Named("STEPS_BUFFER"), packed->buffer);
      kernel.Define(part.Named("steps_at"), packed->macro);
      kernel.Define(part.Named("PANEL"), stored.panel);
    }
    return launcher.Launch(kernel, {groups, 1, 1}, {1, 1, 1},
                           {.flops = Flops(op), .shared_bytes = (depth + 2) * 4});
  }

  int panels = 1;
};

}  // namespace

Variant CpuGemvVariant() { return VariantOf<CpuGemv>(); }

}  // namespace litegpu
