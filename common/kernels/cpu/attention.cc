#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/cpu/variants.h"
#include "common/kernels/products/attention.h"

namespace litegpu {

namespace {

struct CpuAttention : AttentionTiling {
  static constexpr char kName[] = "cpu_attention";
  static Fields<CpuAttention> Space() {
    return {
        {"width", &AttentionTiling::width, kWidths},
        {"tile_rows", &AttentionTiling::tile_rows, kAttentionRows},
        {"key_vectors", &AttentionTiling::key_vectors, kKeyVectors, &AttentionTiling::tile_rows},
        {"group_y", &CpuAttention::group_y, {1, 4, 8, 16}}};
  }
  static bool Applies(const Op& op) { return Is<Attention>(op); }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    return HasSerialCores(device) && op.As<Attention>()->scores.rows >= 4;
  }
  static CpuAttention Defaults(const Op& op, const DeviceInfo& device) {
    const int width = device.traits.vector_width;
    const int64_t sums = width == 8 ? 16 : 24;
    const auto rows = static_cast<int>(
        std::clamp<int64_t>(sums / CeilDiv(op.As<Attention>()->cols, width), 1, 6));
    return {{.width = width, .tile_rows = rows == 5 ? 4 : rows, .key_vectors = width == 8 ? 2 : 4}};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    if (!HasSerialCores(launcher.device())) return Unsupported("it needs a CPU's wide threads");
    const MatMul& scores = op.As<Attention>()->scores;
    KernelWriter kernel = launcher.Kernel("attention");
    RETURN_IF_ERROR(Define(kernel, op, /*lanes=*/1, /*source_width=*/1, launcher));
    kernel.Flag("ALONE", true);
    return launcher.Launch(kernel,
                           {1, CeilDiv(scores.rows, int64_t{group_y} * tile_rows), scores.batch},
                           {1, group_y, 1}, {.flops = Flops(op)});
  }

  int group_y = 1;
};

}  // namespace

Variant CpuAttentionVariant() { return VariantOf<CpuAttention>(); }

}  // namespace litegpu
