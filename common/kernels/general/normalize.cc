#include "absl/status/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct NormalizeKernel : RowSlices {
  static constexpr char kName[] = "normalize";
  static Fields<NormalizeKernel> Space() {
    return {{"width", &RowSlices::width, kWidths},
            {"slices", &RowSlices::slices, kRowSlices},
            {"subgroups", &RowSlices::subgroups}};
  }
  static bool Applies(const Op& op) { return Is<Normalize>(op); }
  static NormalizeKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {For(device, op.As<Normalize>()->rows, op.As<Normalize>()->cols)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Normalize& normalize = *op.As<Normalize>();
    KernelWriter kernel = launcher.Kernel("normalize");
    kernel.Flag("L2", normalize.norm == Norm::kL2);
    kernel.Flag("LOGARITHM", normalize.norm == Norm::kLogSoftmax);
    kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
    if (normalize.norm == Norm::kLogSoftmax) kernel.math().Special("op_log");
    kernel.Input("parameter",
                 Expression::Literal(Arithmetic::kFloat, NumberOf(normalize.parameter)), {});
    kernel.Input("source", op.inputs.front(), {.cols = normalize.cols, .width = width});
    return LaunchWhole(launcher, kernel, op, normalize.cols);
  }
};

}  // namespace

Variant NormalizeVariant() { return VariantOf<NormalizeKernel>(); }

}  // namespace litegpu
