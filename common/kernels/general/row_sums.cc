#include <cstdint>

#include "absl/status/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct RowSumsKernel : RowSlices {
  static constexpr char kName[] = "row_sums";
  static Fields<RowSumsKernel> Space() {
    return {{"width", &RowSlices::width, kWidths},
            {"slices", &RowSlices::slices, kRowSlices},
            {"subgroups", &RowSlices::subgroups}};
  }
  static bool Applies(const Op& op) { return Is<RowSums>(op); }
  static RowSumsKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {For(device, op.As<RowSums>()->rows, op.As<RowSums>()->cols)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Reading rows = {.cols = op.As<RowSums>()->cols, .width = width};
    KernelWriter kernel = launcher.Kernel("row_sums");
    kernel.Define("SUMS", op.inputs.size());
    kernel.Input("first", op.inputs[RowSums::kFirst], rows);
    if (op.inputs.size() > RowSums::kSecond)
      kernel.Formula("second", op.inputs[RowSums::kSecond], rows, /*results=*/1);
    kernel.Output(op, rows.cols, width);
    const int64_t each = std::ssize(op.inputs) + 1 + StoreRounds(op, rows.cols, width);
    return Launch(launcher, kernel,
                  {.rows = op.As<RowSums>()->rows,
                   .cols = rows.cols,
                   .split_length = rows.cols,
                   .rounds = Steps(rows.cols) * each});
  }
};

}  // namespace

Variant RowSumsVariant() { return VariantOf<RowSumsKernel>(); }

}  // namespace litegpu
