// The variant for a top-k whose ties come in the order of a heap.

#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct HeapTopK {
  static constexpr char kName[] = "top_k_heap";
  static Fields<HeapTopK> Space() { return {{"threads", &HeapTopK::threads, {1, 8, 32, 64}}}; }
  static bool Applies(const Op& op) { return Is<TopK>(op) && op.As<TopK>()->heap_ties; }
  static HeapTopK Defaults(const Op& op, const DeviceInfo&) {
    const int64_t k = op.As<TopK>()->k;
    return {.threads = k <= 32 ? 64 : k <= 256 ? 8 : 1};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const TopK& top = *op.As<TopK>();
    const int levels = static_cast<int>(std::bit_width(static_cast<uint64_t>(top.k))) - 1;
    KernelWriter kernel = launcher.Kernel("top_k_heap");
    kernel.DefineTypes(Arithmetic::kFloat, 1);
    kernel.Define("K", top.k);
    kernel.Define("LEVELS", levels);
    kernel.Size("ROWS", top.rows);
    kernel.Size("LENGTH", top.length);
    kernel.Input("source", op.inputs.front(), {.cols = top.length});
    kernel.Output(op, top.k, 1);
    return launcher.Launch(
        kernel, {CeilDiv(top.rows, threads), 1, 1}, {threads, 1, 1},
        {.flops = 8.0 * static_cast<double>(top.rows * top.length * (levels + 1)),
         .shared_bytes = 8 * top.k * threads,
         .rounds = top.length + 2 * top.k});
  }

  int threads = 1;
};

}  // namespace

Variant HeapTopKVariant() { return VariantOf<HeapTopK>(); }

}  // namespace litegpu
