#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/row_products.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

struct NormedProductsKernel {
  static constexpr char kName[] = "normed_products";
  static constexpr int kWidth = 4;
  static Fields<NormedProductsKernel> Space() {
    return {{"lanes", &NormedProductsKernel::lanes, {2, 4, 8, 16, 32}},
            {"slices",
             &NormedProductsKernel::slices,
             {1, 2, 4, 8, 16, 32, 64},
             &NormedProductsKernel::lanes}};
  }
  static bool Applies(const Op& op) { return Is<NormedProducts>(op) && RowProducts::Of(op); }
  static bool Suits(const Op&, const Graph&, const DeviceInfo& device) {
    return PrefersBricks(device);
  }

  // Each group repeats the norm, so groups are as wide as leaves one for every core. Eight lanes
  // read whole cache lines.
  static NormedProductsKernel Defaults(const Op& op, const DeviceInfo& device) {
    if (HasFewThreads(device)) return {.lanes = 32, .slices = 1};
    const int64_t cols = op.destination.view.count();
    NormedProductsKernel choice = {.lanes = 8};
    while (choice.lanes > 2 && cols < int64_t{choice.lanes} * kWidth * device.traits.cores)
      choice.lanes /= 2;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Applies checks.
    const int64_t steps = op.As<NormedProducts>()->depth / RowProducts::Of(op)->step();
    const int64_t most =
        std::min<int64_t>(device.limits.group_size, device.traits.fast_shared_memory ? 256 : 128);
    choice.slices =
        static_cast<int>(std::min<int64_t>({most / choice.lanes, CeilPowerOfTwo(steps), 64}));
    return choice;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const std::optional<RowProducts> row = RowProducts::Of(op);
    if (!row) return Unsupported("the weights do not fit bricks");
    KernelWriter kernel = launcher.Kernel("normed_products");
    const int64_t groups = row->Define(kernel, kWidth, int64_t{lanes} * kWidth, launcher.device());
    kernel.Define("STEP", row->step());
    for (const RowProducts::Part& part : row->parts) {
      RETURN_IF_ERROR(part.quantised.DefineBricks(kernel, part.Named("brick"),
                                                  part.Stored(kWidth, launcher.device())));
    }
    const int64_t depth = row->normed.depth;
    const int64_t threads = int64_t{lanes} * slices;
    const int64_t passes = row->normed.gated ? 2 : 1;
    const int64_t rounds = passes * CeilDiv(depth / row->step(), slices);
    // The careful second pass takes one weight a round.
    if (const auto budget = launcher.device().quirks.loop_budget;
        budget && rounds * (row->step() + 2) > *budget / 2)
      return Unsupported("the depth is too long for this driver's loops");
    return launcher.Launch(kernel, {groups, 1, 1}, {lanes, slices, 1},
                           {.flops = Flops(op),
                            .shared_bytes = (depth + threads * (1 + passes * kWidth) + 16) * 4,
                            .rounds = rounds + 3 * CeilDiv(depth, threads * kWidth),
                            .hot_rounds = rounds});
  }

  int lanes = 8;
  int slices = 4;
};

}  // namespace

Variant NormedProductsVariant() { return VariantOf<NormedProductsKernel>(); }

}  // namespace litegpu
