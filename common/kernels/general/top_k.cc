// The two variants for a top-k: a merge sort, and a selection that leaves it few entries to sort.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

const std::vector<int> kMergedRuns = {2, 4, 16};
const std::vector<int> kSelectionBlocks = {4, 8, 16, 32, 64, 128, 256};

// Some positions of each row.
struct Entries {
  void Define(KernelWriter& kernel) const {
    kernel.Flag("LISTED", list.has_value());
    if (list) kernel.Input("list", Expression::Load(*list), {.cols = count});
  }

  int64_t count;
  // With no list, they are all the positions in order.
  std::optional<Operand> list = std::nullopt;
};

Arithmetic KeyTypeOf(const Op& op) {
  return op.inputs.front().type() == Arithmetic::kLong ? Arithmetic::kLong : Arithmetic::kInt;
}

KernelWriter RankingKernel(Launcher& launcher, absl::string_view path, const Op& op) {
  const int64_t length = op.As<TopK>()->length;
  KernelWriter kernel = launcher.Kernel(path);
  kernel.DefineTypes(op.inputs.front().type(), 1);
  kernel.Define("Key", TypeName(KeyTypeOf(op), 1));
  DefineCombine(kernel, Combine::kArgMax, KeyTypeOf(op));
  kernel.Size("LENGTH", length);
  kernel.Input("source", op.inputs.front(), {.cols = length});
  return kernel;
}

struct TopKKernel {
  static constexpr char kName[] = "top_k";
  static Fields<TopKKernel> Space() {
    return {{"threads", &TopKKernel::threads, kRowThreads},
            {"merged", &TopKKernel::merged, kMergedRuns}};
  }
  static bool Applies(const Op& op) { return Is<TopK>(op) && !op.As<TopK>()->heap_ties; }
  static TopKKernel Defaults(const Op& op, const DeviceInfo& device) {
    // Searching 16 longer runs would take one thread over 256 rounds.
    constexpr int64_t kLongRun = 1 << 14;
    const bool few = op.As<TopK>()->k >= kLongRun;
    return {.threads = RowThreads(device), .merged = few ? 4 : 16};
  }

  // Gives the op the first k of `entries`.
  absl::Status Sort(const Op& op, Entries entries, Launcher& launcher) const {
    const TopK& top = *op.As<TopK>();
    const int64_t count = entries.count;
    for (int64_t span = 1;; span *= merged) {
      const int64_t runs = CeilDiv(count, span);
      const int64_t kept = std::min(span, top.k);
      const int64_t next_kept = std::min(span * merged, top.k);
      const int64_t next_cols = CeilDiv(runs, merged) * next_kept;
      const bool last = runs <= merged;
      if (top.rows * next_cols > kMaxElements) return Unsupported("the rows are too long to sort");

      KernelWriter kernel = RankingKernel(launcher, "top_k", op);
      kernel.Define("MERGED", merged);
      kernel.Size("COUNT", count);
      kernel.Size("SPAN", span);
      kernel.Size("RUNS", runs);
      kernel.Size("KEPT", kept);
      kernel.Size("NEXT_KEPT", next_kept);
      entries.Define(kernel);
      const Op pass = last ? op : Writing(launcher.Scratch(DataType::kInt32, top.rows * next_cols));
      kernel.Output(pass, next_cols, 1);
      const int64_t rounds = std::min<int64_t>(merged, runs) *
                             static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(kept)) + 1);
      RETURN_IF_ERROR(LaunchRows(launcher, kernel,
                                 {.rows = top.rows,
                                  .cols = runs * kept,
                                  .width = 1,
                                  .threads = threads,
                                  .work = rounds,
                                  .rounds = rounds}));
      if (last) return absl::OkStatus();
      entries = {next_cols, pass.destination};
    }
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    return Sort(op, {op.As<TopK>()->length}, launcher);
  }

  int threads = 32;
  // How many sorted runs each pass makes into one.
  int merged = 2;
};

// The first k of a row lie in the k blocks whose leaders come first. So one pass finds the leaders,
// a smaller top-k chooses among them, and only the chosen blocks are sorted.
struct TopKSelection : TopKKernel {
  static constexpr char kName[] = "top_k_selection";
  static Fields<TopKSelection> Space() {
    return {{"threads", &TopKKernel::threads, kRowThreads},
            {"merged", &TopKKernel::merged, kMergedRuns},
            {"block", &TopKSelection::block, kSelectionBlocks},
            {"slices", &TopKSelection::slices, {1, 4, 8, 16, 32}}};
  }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo&) {
    // A GPU sorts fewer elements in the time of the further dispatches.
    constexpr int64_t kLeastElements = 1 << 15;
    const TopK& top = *op.As<TopK>();
    return top.rows * top.length >= kLeastElements && top.length >= 16 * top.k;
  }
  static TopKSelection Defaults(const Op& op, const DeviceInfo& device) {
    // With as many leaders as candidates, one level does. Smaller blocks leave less to sort.
    const TopK& top = *op.As<TopK>();
    int block = kSelectionBlocks.front();
    while (block < kSelectionBlocks.back() && 2 * top.k * block * block <= top.length) block *= 2;
    const int slices = block < 16 ? 1 : std::min(block / 4, 32);
    return {TopKKernel::Defaults(op, device), block, slices};
  }

  // Each of `entries` is the leader of `span` positions.
  absl::Status Select(const Op& op, const Entries& entries, int64_t span,
                      Launcher& launcher) const {
    const TopK& top = *op.As<TopK>();
    const int64_t candidate_count = top.k * block;
    if (entries.count < 2 * candidate_count) return Sort(op, entries, launcher);
    const auto define = [&](KernelWriter& kernel) {
      kernel.Define("BLOCK", block);
      kernel.Size("COUNT", entries.count);
      kernel.Size("SPAN", span);
      entries.Define(kernel);
    };

    const int64_t blocks = CeilDiv(entries.count, block);
    const Operand leaders = launcher.Scratch(DataType::kInt32, top.rows * blocks);
    KernelWriter leading = RankingKernel(launcher, "top_k_leaders", op);
    define(leading);
    leading.Define("SLICES", slices);
    leading.Size("ROWS", top.rows);
    leading.Size("BLOCKS", blocks);
    leading.Output(Writing(leaders), blocks, 1);
    const int64_t down = slices == 1 ? 64 : GroupRows(launcher.device(), slices);
    RETURN_IF_ERROR(launcher.Launch(
        leading, {1, CeilDiv(top.rows * blocks, down), 1}, {slices, down, 1},
        {.flops = 4 * static_cast<double>(top.rows * entries.count),
         .shared_bytes = slices * down * (ByteCount(StorageOf(KeyTypeOf(op)), 1) + 4),
         .rounds = CeilDiv(block, slices)}));

    const Operand chosen = launcher.Scratch(DataType::kInt32, top.rows * top.k);
    RETURN_IF_ERROR(Select(IntoScratch(op, chosen), {blocks, leaders}, span * block, launcher));

    const Operand candidates = launcher.Scratch(DataType::kInt32, top.rows * candidate_count);
    KernelWriter listing = launcher.Kernel("top_k_candidates");
    listing.DefineTypes(Arithmetic::kInt, 1);
    define(listing);
    listing.Size("LENGTH", top.length);
    listing.Input("chosen", Expression::Load(chosen), {.cols = top.k});
    listing.Output(Writing(candidates), candidate_count, 1);
    RETURN_IF_ERROR(LaunchRows(
        launcher, listing,
        {.rows = top.rows, .cols = candidate_count, .width = 1, .threads = threads, .work = 4}));
    return Sort(op, {candidate_count, candidates}, launcher);
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    return Select(op, {op.As<TopK>()->length}, 1, launcher);
  }

  int block = 16;
  // The threads that share a block.
  int slices = 1;
};

}  // namespace

Variant TopKSelectionVariant() { return VariantOf<TopKSelection>(); }
Variant TopKVariant() { return VariantOf<TopKKernel>(); }

}  // namespace litegpu
