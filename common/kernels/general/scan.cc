#include "absl/status/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct ScanKernel {
  static constexpr char kName[] = "scan";
  static Fields<ScanKernel> Space() {
    return {{"width", &ScanKernel::width, kWidths}, {"threads", &ScanKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Scan>(op); }
  static ScanKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, op.As<Scan>()->inner), .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scan& scan = *op.As<Scan>();
    KernelWriter kernel = launcher.Kernel("scan");
    kernel.DefineTypes(op.inputs.front().type(), width);
    kernel.Size("LENGTH", scan.length);
    kernel.Size("EXCLUSIVE", scan.exclusive ? 1 : 0);
    kernel.Input("source", op.inputs.front(), {.cols = scan.inner, .width = width});
    kernel.Output(op, scan.inner, width);
    return LaunchRows(launcher, kernel,
                      {.rows = scan.outer,
                       .cols = scan.inner,
                       .width = width,
                       .threads = threads,
                       .work = scan.length,
                       .rounds = scan.length});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant ScanVariant() { return VariantOf<ScanKernel>(); }

}  // namespace litegpu
