// The variants for non-max suppression.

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
  const DeviceInfo& device = launcher.device();
  // One thread alone would pass a driver's limit on loops.
  const int64_t threads = device.traits.wide_threads && !device.quirks.loop_budget ? 1 : 128;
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

// Has `variant` pick, and settles the ties.
template <typename T>
absl::Status EmitPicks(const T& variant, const Op& op, Launcher& launcher) {
  if (!op.As<Suppress>()->heap_ties) return variant.Pick(op, launcher);
  const Operand picks = launcher.Scratch(DataType::kInt32, op.destination.view.count());
  RETURN_IF_ERROR(variant.Pick(IntoScratch(op, picks), launcher));
  return SettleTies(op, picks, launcher);
}

struct SuppressKernel {
  static constexpr char kName[] = "suppress";
  static Fields<SuppressKernel> Space() {
    return {{"slices", &SuppressKernel::slices, {1, 32, 64, 128, 256}},
            {"steps", &SuppressKernel::steps, {4, 64, 1024}}};
  }
  static bool Applies(const Op& op) { return Is<Suppress>(op); }
  static SuppressKernel Defaults(const Op& op, const DeviceInfo& device) {
    const int64_t most = std::min<int64_t>(256, device.limits.group_size);
    const int64_t wanted = CeilPowerOfTwo(op.As<Suppress>()->length / 4);
    return {.slices = static_cast<int>(std::clamp<int64_t>(wanted, 32, most)), .steps = 1024};
  }

  // The picks of one dispatch, which cannot be cut into parts if it has one row.
  int64_t StepsOfDispatch(const Suppress& suppress, const DeviceInfo& device) const {
    constexpr int64_t kMostOverlaps = 1 << 20;
    int64_t most = kMostOverlaps / suppress.length;
    if (slices > 1 || device.quirks.loop_budget)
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
    return EmitPicks(*this, op, launcher);
  }

  // The threads that share a row.
  int slices = 32;
  // The most picks of one dispatch.
  int steps = 64;
};

// Sorts the candidates, and takes them a block at a time. The whole GPU computes a block's
// overlaps, and one group then only combines their bits.
struct SortedSuppress {
  static constexpr char kName[] = "suppress_sorted";
  static constexpr int64_t kWordBits = 32;
  static Fields<SortedSuppress> Space() {
    return {{"block", &SortedSuppress::block, {64, 256, 1024}},
            {"parts", &SortedSuppress::parts, {1, 8, 32}}};
  }
  // Soft suppression changes the order as it goes.
  static bool Applies(const Op& op) { return Is<Suppress>(op) && !op.As<Suppress>()->soft; }
  // With fewer picks, a pass over the candidates for each is quicker than the sort.
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    constexpr int64_t kLeastPicks = 512;
    const Suppress& suppress = *op.As<Suppress>();
    return suppress.rows < device.traits.cores &&
           std::min(suppress.k, suppress.length / 2) >= kLeastPicks;
  }
  static SortedSuppress Defaults(const Op&, const DeviceInfo&) {
    return {.block = 1024, .parts = 32};
  }

  absl::Status Pick(const Op& op, Launcher& launcher) const {
    constexpr int64_t kThreads = 64;
    const Suppress& suppress = *op.As<Suppress>();
    const int64_t words = block / kWordBits;
    const int64_t lines = suppress.rows * (words + parts);
    if (lines * block > kMaxElements) return Unsupported("there are too many boxes");
    const Operand order = launcher.Scratch(DataType::kInt32, suppress.rows * suppress.length);
    Op sort = IntoScratch(op, order);
    sort.primitive = TopK{suppress.rows, suppress.length, suppress.length};
    sort.inputs = {op.inputs[Suppress::kScores]};
    RETURN_IF_ERROR(launcher.Schedule(sort));

    const int64_t state_cols = 2 + suppress.k;
    const Operand state = launcher.Scratch(DataType::kInt32, suppress.rows * state_cols);
    const Operand overlaps = launcher.Scratch(DataType::kInt32, lines * block);
    for (int64_t first = 0; first < suppress.length; first += block) {
      const auto block_kernel = [&](absl::string_view path) {
        KernelWriter kernel = BoxKernel(launcher, path, op);
        kernel.Define("BLOCK", block);
        kernel.Define("PARTS", parts);
        kernel.Flag("STARTS", first == 0);
        kernel.Size("PICKS", suppress.k);
        kernel.Input("order", Expression::Load(order), {.cols = suppress.length});
        kernel.Input("scores", op.inputs[Suppress::kScores], {.cols = suppress.length});
        if (first > 0) kernel.Input("state", Expression::Load(state), {.cols = state_cols});
        return kernel;
      };
      KernelWriter comparing = block_kernel("suppress_overlaps");
      comparing.Output(Writing(overlaps), block, 1);
      const int64_t earlier = std::min(first, suppress.k);
      const int64_t pairs = suppress.rows * block * (block / 2 + earlier);
      RETURN_IF_ERROR(launcher.Launch(
          comparing, {block / kThreads, words + parts, suppress.rows}, {kThreads, 1, 1},
          {.flops = Suppress::kOverlapFlops * static_cast<double>(pairs),
           .rounds = kWordBits + CeilDiv(earlier, parts)}));

      KernelWriter picking = block_kernel("suppress_sorted");
      const bool ends = first + block >= suppress.length;
      picking.Input("overlaps", Expression::Load(overlaps), {.cols = block});
      picking.Output(Writing(state), state_cols, 1, /*ragged=*/false, "state_");
      picking.Output(op, 2 * suppress.k, 1);
      RETURN_IF_ERROR(launcher.Launch(
          picking, {1, suppress.rows, 1}, {kWordBits, 1, 1},
          {.flops = static_cast<double>(lines * block),
           .shared_bytes = 4 * (words + 2 * kWordBits),
           .rounds = words * (words + parts) + (ends ? CeilDiv(suppress.k, kWordBits) : 0)}));
    }
    return absl::OkStatus();
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    return EmitPicks(*this, op, launcher);
  }

  int block = 64;
  // The threads that compare a candidate with the picks of earlier blocks.
  int parts = 1;
};

}  // namespace

Variant SortedSuppressVariant() { return VariantOf<SortedSuppress>(); }
Variant SuppressVariant() { return VariantOf<SuppressKernel>(); }

}  // namespace litegpu
