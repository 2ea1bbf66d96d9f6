#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct PadAxis {
  int64_t padded() const {
    return amount.before + size + (size - 1) * amount.between + amount.after;
  }
  int64_t size;
  PadAmount amount;
};

// Innermost first, with neighbours that have no padding merged.
std::vector<PadAxis> MergedAxes(const Pad& pad) {
  std::vector<PadAxis> axes;
  for (int i = Rank(pad.shape) - 1; i >= 0; --i) {
    if (!axes.empty() && axes.back().amount == PadAmount{} && pad.amounts[i] == PadAmount{}) {
      axes.back().size *= pad.shape[i];
    } else {
      axes.push_back({pad.shape[i], pad.amounts[i]});
    }
  }
  return axes;
}

void DefineAxes(KernelWriter& kernel, const std::vector<PadAxis>& axes) {
  std::string row_axes = "from";
  for (size_t i = 0; i < axes.size(); ++i) {
    const PadAmount& amount = axes[i].amount;
    kernel.Size(absl::StrCat("SIZE_", i), axes[i].size);
    kernel.Size(absl::StrCat("BEFORE_", i), amount.before);
    kernel.Size(absl::StrCat("SPACING_", i), amount.between + 1, SpecializeIf(amount.between == 0));
    if (i == 0) continue;
    kernel.Size(absl::StrCat("PADDED_", i), axes[i].padded());
    row_axes = absl::Substitute("through_axis($0, PADDED_$1, SIZE_$1, BEFORE_$1, SPACING_$1)",
                                row_axes, i);
  }
  kernel.Define("THROUGH_ROW_AXES(from)", row_axes);
}

struct PadKernel {
  static constexpr char kName[] = "pad";
  static Fields<PadKernel> Space() {
    return {{"width", &PadKernel::width, kWidths}, {"threads", &PadKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Pad>(op); }
  static PadKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, MergedAxes(*op.As<Pad>()).front().padded()),
            .threads = RowThreads(device)};
  }

  // A vector must lie wholly inside the source or outside it.
  int WidthFor(PadMode mode, const PadAxis& last) const {
    if (last.amount == PadAmount{}) return width;
    return mode == PadMode::kConstant && last.amount.between == 0
               ? DividingWidth(width, std::gcd(last.size, last.amount.before))
               : 1;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Pad& pad = *op.As<Pad>();
    const std::vector<PadAxis> axes = MergedAxes(pad);
    const PadAxis& last = axes.front();
    const int lanes = WidthFor(pad.mode, last);
    KernelWriter kernel = launcher.Kernel("pad");
    kernel.DefineTypes(op.inputs[Pad::kSource].type(), lanes);
    kernel.Flag("MIRRORED", pad.mode != PadMode::kConstant);
    kernel.Flag("REPEATED_EDGE", pad.mode == PadMode::kSymmetric);
    DefineAxes(kernel, axes);
    kernel.Input("source", op.inputs[Pad::kSource], {.cols = last.size, .width = lanes});
    kernel.Input("fill", op.inputs[Pad::kFill], {});
    kernel.Output(op, last.padded(), lanes);
    return LaunchRows(launcher, kernel,
                      {.rows = op.destination.view.count() / last.padded(),
                       .cols = last.padded(),
                       .width = lanes,
                       .threads = threads,
                       .work = 2,
                       .rounds = 1 + StoreRounds(op, last.padded(), lanes)});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant PadVariant() { return VariantOf<PadKernel>(); }

}  // namespace litegpu
