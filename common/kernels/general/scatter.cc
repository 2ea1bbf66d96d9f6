#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct ScatterKernel {
  static constexpr char kName[] = "scatter";
  static Fields<ScatterKernel> Space() {
    return {{"width", &ScatterKernel::width, kWidths},
            {"threads", &ScatterKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Scatter>(op) && !op.As<Scatter>()->distinct; }
  // Each band walks all indices, so they must be few.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo&) {
    constexpr int64_t kMostIndices = 224;
    return op.As<Scatter>()->count <= kMostIndices;
  }
  // One lane: a thread reads back what it stored, and stores of lanes loop.
  static ScatterKernel Defaults(const Op&, const DeviceInfo& device) {
    return {.width = 1, .threads = RowThreads(device)};
  }

  // The rows that one thread owns. One that has a group to itself takes a core's share.
  int64_t BandOf(const Scatter& scatter, const DeviceInfo& device) const {
    constexpr int64_t kIndicesPerRow = 16;
    return threads == 1 ? CeilDiv(scatter.length, device.traits.cores)
                        : std::min(CeilDiv(scatter.count, kIndicesPerRow), scatter.length);
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scatter& scatter = *op.As<Scatter>();
    const Arithmetic type = op.inputs[Scatter::kStart].type();
    const int64_t band = BandOf(scatter, launcher.device());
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
    const int64_t rounds =
        (band + scatter.count) * (1 + StoreRounds(op, scatter.inner, rows.width));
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
