#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

struct TopKKernel {
  static constexpr char kName[] = "top_k";
  static Fields<TopKKernel> Space() {
    return {{"threads", &TopKKernel::threads, kRowThreads},
            {"merged", &TopKKernel::merged, {2, 4, 16}}};
  }
  static bool Applies(const Op& op) { return Is<TopK>(op); }
  static TopKKernel Defaults(const Op&, const DeviceInfo& device) {
    return {.threads = RowThreads(device), .merged = HasFewThreads(device) ? 4 : 16};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const auto [rows, length, k] = *op.As<TopK>();
    std::optional<Operand> sorted;
    for (int64_t span = 1;; span *= merged) {
      const int64_t runs = CeilDiv(length, span);
      const int64_t kept = std::min(span, k);
      const int64_t next_kept = std::min(span * merged, k);
      const int64_t next_cols = CeilDiv(runs, merged) * next_kept;
      const bool last = runs <= merged;
      if (rows * next_cols > kMaxElements) return Unsupported("the rows are too long to sort");

      KernelWriter kernel = launcher.Kernel("top_k");
      kernel.DefineTypes(op.inputs.front().type(), 1);
      kernel.Flag("FIRST_PASS", !sorted);
      kernel.Define("MERGED", merged);
      kernel.Size("LENGTH", length);
      kernel.Size("SPAN", span);
      kernel.Size("RUNS", runs);
      kernel.Size("KEPT", kept);
      kernel.Size("NEXT_KEPT", next_kept);
      kernel.Input("source", op.inputs.front(), {.cols = length});
      if (sorted) kernel.Input("sorted", Expression::Load(*sorted), {.cols = runs * kept});
      if (!last) sorted = launcher.Scratch(DataType::kInt32, rows * next_cols);
      kernel.Output(last ? op : IntoScratch(op, *sorted), next_cols, 1);
      const auto rounds =
          static_cast<int64_t>(merged * (std::bit_width(static_cast<uint64_t>(kept)) + 2));
      RETURN_IF_ERROR(LaunchRows(launcher, kernel,
                                 {.rows = rows,
                                  .cols = runs * kept,
                                  .width = 1,
                                  .threads = threads,
                                  .work = rounds,
                                  .rounds = rounds}));
      if (last) return absl::OkStatus();
    }
  }

  int threads = 32;
  // How many sorted runs each pass makes into one.
  int merged = 2;
};

}  // namespace

Variant TopKVariant() { return VariantOf<TopKKernel>(); }

}  // namespace litegpu
