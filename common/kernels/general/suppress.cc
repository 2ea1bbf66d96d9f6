// The variant for non-max suppression.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

KernelWriter BoxKernel(Launcher& launcher, absl::string_view path, const Op& op) {
  const Suppress& suppress = *op.As<Suppress>();
  const Expression first = Expression::Result(Arithmetic::kFloat, 0);
  const Expression second = Expression::Result(Arithmetic::kFloat, 1);
  KernelWriter kernel = launcher.Kernel(path);
  kernel.DefineTypes(Arithmetic::kFloat, 1);
  kernel.Flag("INCLUSIVE", suppress.inclusive);
  kernel.Flag("SOFT", suppress.soft);
  kernel.Size("LENGTH", suppress.length);
  kernel.Size("SHARING", suppress.sharing);
  kernel.Input("boxes", op.inputs[Suppress::kBoxes], {.cols = 4, .width = 4});
  kernel.Input("most_overlap", op.inputs[Suppress::kMostOverlap], {});
  kernel.Formula("divided", Expression::Apply(Opcode::kDiv, Arithmetic::kFloat, {first, second}),
                 {}, 2);
  if (suppress.soft) {
    kernel.Input("least_score", op.inputs[Suppress::kLeastScore], {});
    kernel.Input("decay", op.inputs[Suppress::kDecay], {});
    kernel.Formula("exponential", Expression::Apply(Opcode::kExp, Arithmetic::kFloat, {first}), {},
                   1);
  }
  return kernel;
}

// A row keeps one core busy, so few rows take as long as a row for each core would.
double GroupFlops(const Suppress& suppress, const DeviceInfo& device, int64_t overlaps) {
  return Suppress::kOverlapFlops * static_cast<double>(overlaps) *
         static_cast<double>(std::max<int64_t>(suppress.rows, device.traits.cores));
}

// Gives the op `picks`, or those of a heap where they may differ.
absl::Status SettleTies(const Op& op, const Operand& picks, Launcher& launcher) {
  // Soft suppression can put a candidate back many times.
  constexpr int64_t kMostPops = 8 * Suppress::kMostHeapCandidates;
  const Suppress& suppress = *op.As<Suppress>();
  const int64_t threads = HasSerialCores(launcher.device()) ? 1 : 128;
  const int64_t slots = Suppress::kMostHeapCandidates;
  KernelWriter kernel = BoxKernel(launcher, "suppress_ties", op);
  kernel.Define("SLOTS", slots);
  kernel.Define("LEVELS", static_cast<int>(std::bit_width(static_cast<uint64_t>(slots))) - 1);
  kernel.Define("MOST_POPS", kMostPops);
  kernel.Size("PICKS", suppress.k);
  kernel.Input("scores", op.inputs[Suppress::kScores], {.cols = suppress.length});
  kernel.Input("picks", Expression::Load(picks), {.cols = 2 * suppress.k});
  kernel.Output(op, 2 * suppress.k, 1);
  const int64_t candidates = std::min(suppress.length, slots);
  const int64_t steps = std::min(suppress.k, candidates);
  const int64_t rounds = CeilDiv(2 * suppress.length + suppress.k, threads) + 2 * threads +
                         (candidates + steps) * (CeilDiv(candidates, threads) + 1) + kMostPops;
  return launcher.Launch(kernel, {1, suppress.rows, 1}, {threads, 1, 1},
                         {.flops = GroupFlops(suppress, launcher.device(), candidates * steps),
                          .shared_bytes = 4 * (4 * slots + 1),
                          .rounds = rounds});
}

struct SuppressKernel {
  static constexpr char kName[] = "suppress";
  static Fields<SuppressKernel> Space() {
    return {{"slices", &SuppressKernel::slices, {1, 32, 64, 128, 256}},
            {"steps", &SuppressKernel::steps, {4, 64, 1024}}};
  }
  static bool Applies(const Op& op) { return Is<Suppress>(op); }
  static SuppressKernel Defaults(const Op& op, const DeviceInfo& device) {
    if (HasSerialCores(device)) return {.slices = 1, .steps = 1024};
    const int64_t most = std::min<int64_t>(256, device.limits.group_size);
    const int64_t wanted =
        CeilPowerOfTwo(op.As<Suppress>()->length / (HasFewThreads(device) ? 256 : 4));
    return {.slices = static_cast<int>(std::clamp<int64_t>(wanted, 32, most)), .steps = 1024};
  }

  // The picks of one dispatch, which cannot be cut into parts if it has one row.
  int64_t StepsOfDispatch(const Suppress& suppress, const DeviceInfo& device) const {
    constexpr int64_t kMostOverlaps = 1 << 20;
    int64_t most = kMostOverlaps / suppress.length;
    if (!HasSerialCores(device))
      most = std::min(most, MostRounds(device, INT32_MAX) / (CeilDiv(suppress.length, slices) + 2));
    return std::clamp<int64_t>(most, 1, steps);
  }

  absl::Status Pick(const Op& op, Launcher& launcher) const {
    const Suppress& suppress = *op.As<Suppress>();
    const int64_t capacity = CeilDiv(suppress.length, slices);
    const int64_t list_cols = (2 + (suppress.soft ? 3 : 2) * capacity) * slices;
    if (suppress.rows * list_cols > kMaxElements) return Unsupported("there are too many boxes");
    const Operand lists = launcher.Scratch(DataType::kInt32, suppress.rows * list_cols);
    const int64_t stride = StepsOfDispatch(suppress, launcher.device());
    for (int64_t first = 0; first < suppress.k; first += stride) {
      const int64_t end = std::min(first + stride, suppress.k);
      KernelWriter kernel = BoxKernel(launcher, "suppress", op);
      kernel.Define("SLICES", slices);
      kernel.Define("BETTER(a, b)", "((a) > (b))");
      kernel.Flag("STARTS", first == 0);
      kernel.Size("STEPS", stride);
      kernel.Size("PICKS", suppress.k);
      kernel.Size("CAPACITY", capacity);
      if (first == 0)
        kernel.Input("scores", op.inputs[Suppress::kScores], {.cols = suppress.length});
      kernel.Input("lists", Expression::Load(lists), {.cols = list_cols});
      kernel.Output(Writing(lists), list_cols, 1, /*ragged=*/false, "lists_");
      kernel.Output(op, 2 * suppress.k, 1);
      const int64_t passes = end - first + 2;
      RETURN_IF_ERROR(launcher.Launch(
          kernel, {1, suppress.rows, 1}, {slices, 1, 1},
          {.flops = GroupFlops(suppress, launcher.device(), passes * suppress.length),
           .shared_bytes = 8 * slices + 4,
           .rounds = passes * (capacity + 2)}));
    }
    return absl::OkStatus();
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    if (!op.As<Suppress>()->heap_ties) return Pick(op, launcher);
    const Operand picks = launcher.Scratch(DataType::kInt32, op.destination.view.count());
    RETURN_IF_ERROR(Pick(IntoScratch(op, picks), launcher));
    return SettleTies(op, picks, launcher);
  }

  // The threads that share a row.
  int slices = 32;
  // The most picks of one dispatch.
  int steps = 64;
};

}  // namespace

Variant SuppressVariant() { return VariantOf<SuppressKernel>(); }

}  // namespace litegpu
