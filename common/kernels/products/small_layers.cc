#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/products/product.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

constexpr int kLayerWidth = 4;
// Four vectors are the least that memory gives at once.
constexpr int64_t kFewestLanes = 4;

// How the threads of a group share one step.
struct LayerShare {
  static LayerShare Best(int64_t threads, int64_t depth, int64_t cols) {
    LayerShare best = {};
    for (int64_t lanes = kFewestLanes; lanes <= threads; lanes *= 2) {
      const int64_t slices = threads / lanes;
      // The halvings that join the slices wait only for shared memory, so they count less.
      const auto halvings = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(slices)));
      const int64_t rounds =
          CeilDiv(cols, lanes * kLayerWidth) * (CeilDiv(depth, slices) + 1 + halvings / 3);
      if (lanes == kFewestLanes || rounds <= best.rounds) best = {lanes, rounds};
    }
    return best;
  }

  int lane_bits() const { return std::countr_zero(static_cast<uint64_t>(lanes)); }

  int64_t lanes;
  int64_t rounds;
};

struct LayersPlan {
  LayersPlan(const SmallLayers& layers, int64_t threads, const DeviceInfo& device) {
    // Each group repeats the first steps, which costs no time while it has a core to itself.
    const int64_t across = std::max<int64_t>(device.traits.cores / layers.last.rows, 1);
    group_cols = RoundUp(CeilDiv(layers.last.cols, across), kFewestLanes * kLayerWidth);
    pooled = LayerShare::Best(threads, layers.sum.length, layers.sum.inner);
    if (layers.hidden)
      hidden = LayerShare::Best(threads, layers.hidden->depth, layers.hidden->cols);
    last = LayerShare::Best(threads, layers.last.depth, std::min(group_cols, layers.last.cols));
  }
  int64_t rounds() const { return pooled.rounds + hidden.rounds + last.rounds; }

  int64_t group_cols = 0;
  LayerShare pooled = {};
  LayerShare hidden = {};
  LayerShare last = {};
};

struct SmallLayersKernel {
  static constexpr char kName[] = "small_layers";
  static Fields<SmallLayersKernel> Space() {
    return {{"threads", &SmallLayersKernel::threads, {32, 64, 128, 256, 512, 1024}}};
  }
  static bool Applies(const Op& op) { return Is<SmallLayers>(op); }
  // It must take less time than the dispatches that it saves.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    const int64_t rounds_of_a_dispatch = device.traits.fast_shared_memory ? 32 : 64;
    const SmallLayers& layers = *op.As<SmallLayers>();
    const int64_t steps = 1 + (layers.hidden ? 1 : 0) + (layers.sum.length > 1 ? 1 : 0);
    const LayersPlan plan(layers, Defaults(op, device).threads, device);
    return plan.rounds() * CeilDiv(layers.last.rows, device.traits.cores) <=
           steps * rounds_of_a_dispatch;
  }
  static SmallLayersKernel Defaults(const Op&, const DeviceInfo& device) {
    const int64_t threads =
        std::min<int64_t>(device.traits.fast_shared_memory ? 512 : 256, device.limits.group_size);
    return {.threads = static_cast<int>(std::bit_floor(static_cast<uint64_t>(threads)))};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    using enum SmallLayers::Input;
    const SmallLayers& layers = *op.As<SmallLayers>();
    const LayersPlan plan(layers, threads, launcher.device());
    const auto vectors = [](int64_t cols) { return Reading{.cols = cols, .width = kLayerWidth}; };

    KernelWriter kernel = launcher.Kernel("small_layers");
    const auto define_weights = [&](const char* name, const MatMul& step, const Expression& input) {
      const Product product = {
          .batch = 1, .rows = step.rows, .depth = step.depth, .cols = step.cols};
      kernel.Input(
          name, input,
          WeightsReading(product, input, kLayerWidth, /*texture=*/false, launcher.device()));
    };
    const auto size = [&](const char* name, int64_t value) {
      kernel.Size(name, value, Specialize::kUnlessShared);
    };
    kernel.DefineTypes(op.inputs[kImage].type(), kLayerWidth);
    kernel.Flag("HAS_HIDDEN", layers.hidden.has_value());
    kernel.Size("PIXELS", layers.sum.length);
    size("CHANNELS", layers.sum.inner);
    size("DEPTH", layers.last.depth);
    size("COLS", layers.last.cols);
    size("GROUP_COLS", plan.group_cols);
    size("POOLED_LANE_BITS", plan.pooled.lane_bits());
    size("LAST_LANE_BITS", plan.last.lane_bits());
    kernel.Input("image", op.inputs[kImage], vectors(layers.sum.inner));
    kernel.Formula("pooled", op.inputs[kPooled], vectors(layers.sum.inner), /*results=*/1);
    int64_t kept = RoundUp(layers.sum.inner, kLayerWidth);
    if (layers.hidden) {
      size("HIDDEN_LANE_BITS", plan.hidden.lane_bits());
      define_weights("hidden_weights", *layers.hidden, op.inputs[kHiddenWeights]);
      kernel.Formula("hidden", op.inputs[kHidden], vectors(layers.hidden->cols), /*results=*/1);
      kept += RoundUp(layers.hidden->cols, kLayerWidth);
    }
    kernel.Capacity("KEPT", kept);
    define_weights("weights", layers.last, op.inputs[kWeights]);
    kernel.Output(op, layers.last.cols, kLayerWidth);
    return launcher.Launch(
        kernel, {CeilDiv(layers.last.cols, plan.group_cols), layers.last.rows, 1}, {threads, 1, 1},
        {.flops = Flops(op),
         .shared_bytes = (int64_t{threads} * kLayerWidth + kept) * 4,
         .rounds = plan.rounds() + kLayerWidth});
  }

  int threads = 64;
};

}  // namespace

Variant SmallLayersVariant() { return VariantOf<SmallLayersKernel>(); }

}  // namespace litegpu
