#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct ScatterKernel {
  static constexpr char kName[] = "scatter";
  static Fields<ScatterKernel> Space() {
    return {{"width", &ScatterKernel::width, kWidths},
            {"threads", &ScatterKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Scatter>(op); }
  // One lane: a thread reads back what it stored, and stores of lanes loop.
  static ScatterKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, HasSerialCores(device) ? op.As<Scatter>()->inner : 1),
            .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    // Each band walks all indices, so there are few unless the rows are many.
    constexpr int64_t kBands = 64;
    constexpr int64_t kLongestBand = 4096;
    const Scatter& scatter = *op.As<Scatter>();
    const Arithmetic type = op.inputs[Scatter::kStart].type();
    const int64_t band = std::min(CeilDiv(scatter.length, kBands), kLongestBand);
    const Reading rows = {.cols = scatter.inner, .width = DividingWidth(width, scatter.inner)};
    KernelWriter kernel = launcher.Kernel("scatter");
    kernel.DefineTypes(type, rows.width);
    DefineCombine(kernel, scatter.combine, type);
    kernel.Size("BAND", band);
    kernel.Size("LENGTH", scatter.length);
    kernel.Size("COUNT", scatter.count);
    kernel.Input("start", op.inputs[Scatter::kStart], rows);
    kernel.Input("indices", op.inputs[Scatter::kIndices], {.cols = scatter.count});
    kernel.Input("updates", op.inputs[Scatter::kUpdates], rows);
    kernel.Input("stored", Expression::Load(op.destination), rows);
    kernel.Output(op, scatter.inner, rows.width);
    const int64_t rounds = band + scatter.count;
    return LaunchRows(launcher, kernel,
                      {.rows = CeilDiv(scatter.length, band),
                       .cols = scatter.inner,
                       .width = rows.width,
                       .threads = threads,
                       .work = rounds,
                       .rounds = rounds});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant ScatterVariant() { return VariantOf<ScatterKernel>(); }

}  // namespace litegpu
