#include "common/kernels/base/window.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace litegpu {

void DefineWindow(KernelWriter& kernel, const Window& window, Specialize strides) {
  for (int i = 0; i < kSpatialAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    const auto name = [&](absl::string_view field) {
      return absl::StrCat(field, kAxisSuffixes[i]);
    };
    // An axis that the image lacks costs no arithmetic.
    const bool absent = kernel.Holds(name("no axis"), axis == WindowAxis{});
    kernel.Size(name("INPUT"), axis.input, SpecializeIf(absent));
    kernel.Divisor(name("OUTPUT"), axis.output, SpecializeIf(absent));
    kernel.Size(name("STRIDE"), axis.stride, absent ? Specialize::kAlways : strides);
    kernel.Size(name("BEFORE"), axis.before, SpecializeIf(absent));
    const Specialize if_dense = axis.filter == 1 || strides == Specialize::kAlways
                                    ? Specialize::kAlways
                                    : Specialize::kUnlessShared;
    kernel.Size(name("DILATION"), axis.dilation,
                axis.dilation == 1 ? if_dense : Specialize::kAsChosen);
    kernel.Define(name("FILTER"), axis.filter);
  }
  kernel.Define("TAPS", window.taps());
  kernel.Flag("PADDED", !kernel.Holds("no padding", !window.padded()));
  kernel.Flag("MIRRORED", window.mirrored());
  kernel.Flag("REPEATED_EDGE", window.mode == PadMode::kSymmetric);
  kernel.Include("parts/window");
}

}  // namespace litegpu
