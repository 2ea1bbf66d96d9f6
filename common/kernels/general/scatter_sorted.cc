// A scatter of many updates. They are sorted by row, and each row combines its own range of them.
// Neither the order nor the grouping depends on timing, so every run gives the same bits.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/base/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/radix_sort.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// A node of the tree of totals joins 16 below it.
constexpr int kFanBits = 4;
constexpr int64_t kFan = 1 << kFanBits;

// All that the last kernel reads besides the op's inputs. It lies in one value, which takes the
// binding that the indices had.
struct ScatterTables {
  static absl::StatusOr<ScatterTables> Make(const Scatter& scatter, DataType type,
                                            Launcher& launcher) {
    int levels = 0;
    int64_t nodes = 0;
    while (scatter.count >> ((levels + 1) * kFanBits) > 0)
      nodes += scatter.count >> (++levels * kFanBits);
    const int64_t elements = std::max<int64_t>(nodes, 1) * scatter.inner;
    const int64_t entries_at = ByteCount(type, elements) / 4;
    const int64_t bounds_at = entries_at + 2 * scatter.count;
    const int64_t words = bounds_at + scatter.length + 1;
    if (words > kMaxElements) return Unsupported("there are too many updates to sort");
    const ValueId value = launcher.Scratch(DataType::kInt32, words).value;
    return ScatterTables{
        .levels = levels,
        .totals = {value, type, View::Dense(elements)},
        .entries = {value, DataType::kInt32, View(entries_at, {{2 * scatter.count, 1}})},
        .bounds = {value, DataType::kInt32, View(bounds_at, {{scatter.length + 1, 1}})}};
  }

  int levels;
  Operand totals;
  Operand entries;
  Operand bounds;
};

struct SortedScatterKernel : RadixSort {
  static constexpr char kName[] = "scatter_sorted";
  static Fields<SortedScatterKernel> Space() {
    return {{"width", &SortedScatterKernel::width, kWidths},
            {"threads", &SortedScatterKernel::threads, kRowThreads},
            {"digit_bits", &RadixSort::digit_bits, {2, 4, 6, 8}},
            {"steps", &RadixSort::steps, {16, 64, 256, 1024}},
            {"sorters", &RadixSort::sorters, {8, 32, 64}}};
  }
  static bool Applies(const Op& op) { return Is<Scatter>(op) && !op.As<Scatter>()->distinct; }
  static SortedScatterKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Scatter& scatter = *op.As<Scatter>();
    return {{.digit_bits = 4, .steps = scatter.count <= 4096 ? 16 : 64, .sorters = 64},
            VectorWidth(device, scatter.inner),
            RowThreads(device)};
  }

  absl::Status FindBounds(const Scatter& scatter, const ScatterTables& tables,
                          Launcher& launcher) const {
    KernelWriter kernel = launcher.Kernel("scatter_bounds");
    kernel.DefineTypes(Arithmetic::kInt, 1);
    kernel.Size("COUNT", scatter.count);
    kernel.Input("entries", Expression::Load(tables.entries), {.cols = 2});
    kernel.Output(Writing(tables.bounds), scatter.length + 1, 1);
    const auto rounds = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(scatter.count)));
    return LaunchRows(launcher, kernel,
                      {.rows = 1,
                       .cols = scatter.length + 1,
                       .width = 1,
                       .threads = threads,
                       .work = rounds,
                       .rounds = rounds});
  }

  KernelWriter Combining(absl::string_view path, const Scatter& scatter,
                         const ScatterTables& tables, Launcher& launcher) const {
    const Arithmetic type = ArithmeticOf(tables.totals.type);
    KernelWriter kernel = launcher.Kernel(path);
    kernel.DefineTypes(type, width);
    DefineCombine(kernel, scatter.combine, type);
    kernel.Size("COUNT", scatter.count);
    kernel.Input("entries", Expression::Load(tables.entries), {.cols = 2});
    return kernel;
  }

  absl::Status BuildTree(const Op& op, const ScatterTables& tables, Launcher& launcher) const {
    const Scatter& scatter = *op.As<Scatter>();
    Expression below = op.inputs[Scatter::kUpdates];
    int64_t offset = 0;
    for (int level = 1; level <= tables.levels; ++level) {
      const int64_t nodes = scatter.count >> (level * kFanBits);
      Operand totals = tables.totals;
      totals.view = View(offset, {{nodes * scatter.inner, 1}});
      KernelWriter kernel = Combining("scatter_totals", scatter, tables, launcher);
      kernel.Flag("FIRST_LEVEL", level == 1);
      kernel.Define("FAN", kFan);
      kernel.Size("SPAN", int64_t{1} << (level * kFanBits));
      kernel.Input("below", below, {.cols = scatter.inner, .width = width});
      kernel.Output(Writing(totals), scatter.inner, width);
      RETURN_IF_ERROR(LaunchRows(launcher, kernel,
                                 {.rows = nodes,
                                  .cols = scatter.inner,
                                  .width = width,
                                  .threads = threads,
                                  .work = kFan,
                                  .rounds = kFan + width}));
      below = Expression::Load(totals);
      offset += nodes * scatter.inner;
    }
    return absl::OkStatus();
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scatter& scatter = *op.As<Scatter>();
    ASSIGN_OR_RETURN(
        const ScatterTables tables,
        ScatterTables::Make(scatter, StorageOf(op.inputs[Scatter::kStart].type()), launcher));
    RETURN_IF_ERROR(Sort(op.inputs[Scatter::kIndices], scatter.length, tables.entries, launcher));
    RETURN_IF_ERROR(FindBounds(scatter, tables, launcher));
    RETURN_IF_ERROR(BuildTree(op, tables, launcher));

    const Reading rows = {.cols = scatter.inner, .width = width};
    KernelWriter kernel = Combining("scatter_sorted", scatter, tables, launcher);
    kernel.Define("LEVELS", tables.levels);
    kernel.Define("FAN_BITS", kFanBits);
    kernel.Input("start", op.inputs[Scatter::kStart], rows);
    kernel.Input("updates", op.inputs[Scatter::kUpdates], rows);
    kernel.Input("totals", Expression::Load(tables.totals), rows);
    kernel.Input("bounds", Expression::Load(tables.bounds), {.cols = scatter.length + 1});
    kernel.Output(op, scatter.inner, width);
    // A range climbs to the top level and comes down again.
    const int64_t longest = (kFan - 1) * (2 * tables.levels + 1);
    return LaunchRows(launcher, kernel,
                      {.rows = scatter.length,
                       .cols = scatter.inner,
                       .width = width,
                       .threads = threads,
                       .work = std::min(longest, 2 + scatter.count / scatter.length),
                       .rounds = longest + StoreRounds(op, scatter.inner, width)});
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant SortedScatterVariant() { return VariantOf<SortedScatterKernel>(); }

}  // namespace litegpu
