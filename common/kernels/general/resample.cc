#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/window.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct ResampleKernel {
  static constexpr char kName[] = "resample";
  static Fields<ResampleKernel> Space() {
    return {{"width", &ResampleKernel::width, kWidths},
            {"threads", &ResampleKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Resample>(op); }
  static ResampleKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, op.As<Resample>()->channels),
            .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Resample& resample = *op.As<Resample>();
    KernelWriter kernel = launcher.Kernel("resample");
    kernel.DefineTypes(op.inputs[Resample::kImage].type(), width);
    kernel.Define("Weight", TypeName(op.inputs[Resample::kWeights].type(), 1));
    kernel.Flag("SHARED_IMAGE", resample.image_batch != resample.batch);
    int64_t taps = 1;
    for (int i = 0; i < kSpatialAxes; ++i) {
      const Specialize specialize =
          SpecializeIf(i == 0 && resample.input[i] == 1 && resample.output[i] == 1);
      kernel.Size(absl::StrCat("INPUT", kAxisSuffixes[i]), resample.input[i], specialize);
      kernel.Divisor(absl::StrCat("OUTPUT", kAxisSuffixes[i]), resample.output[i], specialize);
      kernel.Define(absl::StrCat("TAPS", kAxisSuffixes[i]), resample.taps[i]);
      taps *= resample.taps[i];
    }
    const Reading table = {.cols = resample.TableSize()};
    kernel.Input("source", op.inputs[Resample::kImage],
                 {.cols = resample.channels, .width = width});
    kernel.Input("positions", op.inputs[Resample::kPositions], table);
    kernel.Input("weights", op.inputs[Resample::kWeights], table);
    kernel.Output(op, resample.channels, width);
    return LaunchRows(launcher, kernel,
                      {.rows = op.destination.view.count() / resample.channels,
                       .cols = resample.channels,
                       .width = width,
                       .threads = threads,
                       .work = 2 * taps,
                       .rounds = 1 + StoreRounds(op, resample.channels, width)});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant ResampleVariant() { return VariantOf<ResampleKernel>(); }

}  // namespace litegpu
