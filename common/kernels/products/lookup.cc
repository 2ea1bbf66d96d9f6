// A gather from a table that is stored as a product's weights are. A language model's embedding is
// often its last layer too, perhaps only in another signature.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/products/variants.h"
#include "common/kernels/products/weight_layout.h"

namespace litegpu {

namespace {

// Whether rounding the table to float16 does no more than storing the result does.
bool MayRoundTable(const Op& op) {
  return op.destination.type == DataType::kFloat16 &&
         std::ranges::all_of(op.epilogue.terms(), [](const Term& term) {
           return ArgumentCount(term.opcode) == 0 || term.opcode == Opcode::kMul ||
                  term.opcode == Opcode::kAdd;
         });
}

struct Lookup {
  static constexpr char kName[] = "lookup";
  static Fields<Lookup> Space() { return {{"threads", &Lookup::threads, kRowThreads}}; }
  static bool Applies(const Op& op) { return Is<Gather>(op); }
  // The elements of an entry lie far apart, which is too slow for very many entries.
  static bool Suits(const Op& op, const Graph& graph, const DeviceInfo& device) {
    constexpr int64_t kLeastSide = 64;
    constexpr int64_t kMostEntries = 4096;
    const Gather& gather = *op.As<Gather>();
    const Expression& table = op.inputs[Gather::kSource];
    const bool embedding = table.type() == Arithmetic::kFloat && gather.batch * gather.outer == 1 &&
                           std::min(gather.length, gather.inner) >= kLeastSide &&
                           gather.count <= kMostEntries;
    return IsConstant(table, graph) &&
           (embedding || RangesThatFit(table, gather.length, graph, device).size() > 1);
  }
  static Lookup Defaults(const Op&, const DeviceInfo& device) {
    return {.threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Gather& gather = *op.As<Gather>();
    const Expression& table = op.inputs[Gather::kSource];
    const DeviceInfo& device = launcher.device();
    const int64_t tables = gather.batch * gather.outer;
    for (const ColumnRange& range : RangesThatFit(table, gather.length, launcher.graph(), device)) {
      const std::optional<Expression> weights =
          table.Select(View(range.first * gather.inner, {{tables, gather.length * gather.inner},
                                                         {gather.inner, 1},
                                                         {range.count, gather.inner}}));
      if (!weights) return Unsupported("the table cannot be read by column");
      const Product product = {
          .batch = tables, .rows = 1, .depth = gather.inner, .cols = range.count};
      Reading reading =
          WeightsReading(product, *weights, product.Width(4), /*texture=*/false, device);
      reading.width = 1;
      reading.share = PickedShare(gather);
      reading.exact = !MayRoundTable(op);

      KernelWriter kernel = launcher.Kernel("lookup");
      kernel.DefineTypes(table.type(), /*width=*/1);
      kernel.Size("OUTER", gather.outer);
      kernel.Size("LENGTH", gather.length);
      kernel.Size("COUNT", gather.count);
      kernel.Size("FIRST_ENTRY", range.first);
      kernel.Size("ENTRIES", range.count);
      kernel.Input("weights", *weights, reading);
      kernel.Input("indices", op.inputs[Gather::kIndices], {.cols = gather.count});
      kernel.Output(op, gather.inner, /*width=*/1);
      RETURN_IF_ERROR(LaunchRows(launcher, kernel,
                                 {.rows = tables * gather.count,
                                  .cols = gather.inner,
                                  .width = 1,
                                  .threads = threads,
                                  .work = 8}));
    }
    return absl::OkStatus();
  }

  int threads = 32;
};

}  // namespace

Variant LookupVariant() { return VariantOf<Lookup>(); }

}  // namespace litegpu
