#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct NormalizeKernel : RowSlices {
  static constexpr char kName[] = "normalize";
  static Fields<NormalizeKernel> Space() {
    return {{"width", &RowSlices::width, kWidths},
            {"slices", &RowSlices::slices, kRowSlices},
            {"subgroups", &RowSlices::subgroups},
            {"splits", &NormalizeKernel::splits, kLoopSplits}};
  }
  static bool Applies(const Op& op) { return Is<Normalize>(op); }
  static NormalizeKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Normalize& normalize = *op.As<Normalize>();
    const RowSlices whole = For(device, normalize.cols);
    const int64_t rounds =
        whole.Steps(normalize.cols) * (3 + StoreRounds(op, normalize.cols, whole.width));
    return {whole, LoopSplitsFor(device, normalize.rows * whole.slices, rounds)};
  }

  // A kernel that finds the statistics of its part of a row, or writes it, or does both.
  KernelWriter Kernel(const Normalize& normalize, const Expression& source, bool measures,
                      bool writes, Launcher& launcher) const {
    KernelWriter kernel = launcher.Kernel("normalize");
    kernel.Flag("MEASURES", measures);
    kernel.Flag("WRITES", writes);
    kernel.Flag("L2", normalize.norm == Norm::kL2);
    kernel.Flag("LOGARITHM", normalize.norm == Norm::kLogSoftmax);
    kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
    if (normalize.norm == Norm::kLogSoftmax) kernel.math().Special("op_log");
    kernel.Input("parameter",
                 Expression::Literal(Arithmetic::kFloat, NumberOf(normalize.parameter)), {});
    kernel.Input("source", source, {.cols = normalize.cols, .width = width});
    return kernel;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Normalize& normalize = *op.As<Normalize>();
    const Expression& source = op.inputs.front();
    const int64_t split_length = RoundUp(CeilDiv(normalize.cols, splits), int64_t{slices} * width);
    const int64_t parts = CeilDiv(normalize.cols, split_length);
    const int64_t steps = Steps(split_length);
    const int64_t writing = steps * (1 + StoreRounds(op, normalize.cols, width));
    RowPass pass = {.rows = normalize.rows, .cols = normalize.cols, .split_length = split_length};
    KernelWriter last =
        Kernel(normalize, source, /*measures=*/parts == 1, /*writes=*/true, launcher);
    last.Output(op, normalize.cols, width);
    pass.rounds = 2 * steps + writing;
    if (parts == 1) return Launch(launcher, last, pass);

    const Operand statistics = launcher.Scratch(DataType::kFloat32, normalize.rows * parts * 2);
    KernelWriter first = Kernel(normalize, source, /*measures=*/true, /*writes=*/false, launcher);
    first.Output(Writing(statistics), 2, 1);
    pass.rounds = 2 * steps;
    RETURN_IF_ERROR(Launch(launcher, first, pass));
    last.Size("SPLITS", parts);
    last.Input("statistics", Expression::Load(statistics), {.cols = 2});
    pass.rounds = 2 * CeilDiv(parts, slices) + writing;
    return Launch(launcher, last, pass);
  }

  // How many groups share a row.
  int splits = 1;
};

}  // namespace

Variant NormalizeVariant() { return VariantOf<NormalizeKernel>(); }

}  // namespace litegpu
