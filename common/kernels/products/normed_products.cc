#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/general/row_reductions.h"
#include "common/kernels/products/row_products.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

struct RowProductKernel {
  static constexpr char kName[] = "normed_products";
  static constexpr int kWidth = 4;
  static Fields<RowProductKernel> Space() {
    return {
        {"lanes", &RowProductKernel::lanes, {2, 4, 8, 16, 32}},
        {"slices", &RowProductKernel::slices, {1, 2, 4, 8, 16, 32, 64}, &RowProductKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<RowProduct>(op); }

  static std::optional<QuantisedWeights> Packed(const Op& op, const DeviceInfo& device) {
    return PrefersBricks(device) ? PackedWeightsOfRow(op) : std::nullopt;
  }
  static int LeastLanes(const Op& op) {
    return static_cast<int>(op.As<RowProduct>()->block / kWidth);
  }

  // Each group repeats the prologue, so groups are as wide as leaves one for every core. Eight
  // lanes read whole cache lines.
  static RowProductKernel Defaults(const Op& op, const DeviceInfo& device) {
    const bool fills = op.As<RowProduct>()->cols >= int64_t{8} * kWidth * device.traits.cores;
    const int lanes = std::max(fills ? 8 : 4, LeastLanes(op));
    return {.lanes = lanes, .slices = std::max(ThreadsOfOneRow(device) / lanes, 1)};
  }

  // For each partner and each vector of columns, the lane of its group that has the partner's sum.
  static void DefinePartners(KernelWriter& kernel, const RowProduct& row, int across,
                             Launcher& launcher) {
    kernel.Define("PARTNERS", row.partners.size());
    if (row.partners.empty()) return;
    Dims table;
    for (const View& partner : row.partners) {
      for (int64_t col = 0; col < row.cols; col += kWidth)
        table.push_back(partner.Address(col) / kWidth % across);
    }
    kernel.Input("partner_lanes", Expression::Load(AddIntegers(launcher.graph(), table)),
                 {.cols = row.cols / kWidth});
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const DeviceInfo& device = launcher.device();
    const Product product = ProductOfRow(op);
    // A group takes whole blocks, with as many threads as it would have had.
    const int across = std::max(lanes, LeastLanes(op));
    const int down = std::max(slices * lanes / across, 1);
    const std::optional<QuantisedWeights> packed = Packed(op, device);
    const int step = packed ? packed->step() : product.depth % 8 == 0 ? 8 : 4;
    const Reading stored =
        WeightsReading(product, WeightsOf(op), kWidth, /*texture=*/false, device);

    KernelWriter kernel = launcher.Kernel("normed_products");
    DefineRowProduct(kernel, op, kWidth);
    DefinePartners(kernel, *op.As<RowProduct>(), across, launcher);
    kernel.Flag("PACKED", packed.has_value());
    kernel.Define("STEP", step);
    if (packed) {
      RETURN_IF_ERROR(packed->DefineBricks(kernel, "blocks", stored));
      packed->DefineUnpacking(kernel, stored);
    } else {
      kernel.Input("weights", WeightsOf(op), stored);
    }
    const int64_t threads = int64_t{across} * down;
    const int64_t rounds = CeilDiv(product.depth / step, down);
    // The careful second pass takes one weight a round.
    if (const auto budget = device.quirks.loop_budget;
        packed && budget && rounds * (step + 2) > *budget / 2)
      return Unsupported("the depth is too long for this driver's loops");
    const int64_t passes = std::ssize(op.inputs) - 1;
    return launcher.Launch(kernel, {CeilDiv(product.cols, int64_t{across} * kWidth), 1, 1},
                           {across, down, 1},
                           {.flops = Flops(op),
                            .shared_bytes = (product.depth + threads * (1 + kWidth) + 16) * 4,
                            .rounds = rounds + passes * CeilDiv(product.depth, threads * kWidth),
                            .hot_rounds = rounds});
  }

  int lanes = 8;
  int slices = 4;
};

}  // namespace

Variant NormedProductsVariant() { return VariantOf<RowProductKernel>(); }

}  // namespace litegpu
