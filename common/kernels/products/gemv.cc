#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/sliced_columns.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// The plainest product that still shares a long depth among threads.
struct Gemv : SlicedColumns {
  static constexpr char kName[] = "gemv";
  static Fields<Gemv> Space() {
    return {{"width", &Gemv::width, kWidths},
            {"lanes", &Gemv::lanes, {1, 4, 8, 16, 32}},
            {"slices", &Gemv::slices, {1, 4, 8, 16, 32, 64}, &Gemv::lanes}};
  }
  static bool Applies(const Op& op) { return IsProduct(op) && !Product::Of(op).window; }
  static bool Suits(const Op&, const Graph&, const DeviceInfo&) { return false; }
  static Gemv Defaults(const Op& op, const DeviceInfo& device) {
    const Product product = Product::Of(op);
    // Eight vectors fill a memory transaction; fewer make more groups.
    const int lanes = product.cols >= 32 * int64_t{device.traits.cores} ? 8 : 4;
    const bool large =
        device.traits.fast_shared_memory && device.limits.group_size >= 256 && product.depth >= 512;
    return {{.width = product.Width(4), .lanes = lanes, .slices = (large ? 256 : 64) / lanes}};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Product product = Product::Of(op);
    const Arithmetic type = SourceOf(op).type();
    KernelWriter kernel = launcher.Kernel("gemv");
    RETURN_IF_ERROR(DefineProduct(kernel, product, type, width, Specialize::kAsChosen));
    kernel.Input("source", SourceOf(op), {.cols = product.source_cols()});
    kernel.Input(
        "weights", WeightsOf(op),
        WeightsReading(product, WeightsOf(op), width, /*texture=*/false, launcher.device()));
    DefineUnsplit(kernel);
    kernel.Output(op, product.all_cols(), width);
    return Launch(op, kernel, {product.cols, product.rows, product.batch},
                  CeilDiv(product.depth, slices), launcher);
  }
};

}  // namespace

Variant GemvVariant() { return VariantOf<Gemv>(); }

}  // namespace litegpu
