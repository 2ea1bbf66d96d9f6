#include "absl/status/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct GatherKernel {
  static constexpr char kName[] = "gather";
  static Fields<GatherKernel> Space() {
    return {{"width", &GatherKernel::width, kWidths},
            {"threads", &GatherKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Gather>(op); }
  static GatherKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, op.As<Gather>()->inner), .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Gather& gather = *op.As<Gather>();
    KernelWriter kernel = launcher.Kernel("gather");
    kernel.DefineTypes(op.inputs[Gather::kSource].type(), width);
    kernel.Size("OUTER", gather.outer);
    kernel.Size("LENGTH", gather.length);
    kernel.Size("COUNT", gather.count);
    kernel.Input("source", op.inputs[Gather::kSource],
                 {.cols = gather.inner, .width = width, .share = PickedShare(gather)});
    kernel.Input("indices", op.inputs[Gather::kIndices], {.cols = gather.count});
    kernel.Output(op, gather.inner, width);
    return LaunchRows(launcher, kernel,
                      {.rows = gather.batch * gather.outer * gather.count,
                       .cols = gather.inner,
                       .width = width,
                       .threads = threads,
                       .work = 2,
                       .rounds = 1 + StoreRounds(op, gather.inner, width)});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant GatherVariant() { return VariantOf<GatherKernel>(); }

}  // namespace litegpu
