#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// Whether the op's result has the buffer of what it starts from.
bool UpdatesInPlace(const Op& op, const Graph& graph) {
  const Expression& start = op.inputs[Scatter::kStart];
  const std::optional<int> place = graph.values[op.destination.value].resident;
  if (!start.Is(Opcode::kLoad)) return false;
  const Operand& old = start.operands()[0];
  return old == op.destination || (place && graph.values[old.value].resident == place);
}

struct OverwriteKernel {
  static constexpr char kName[] = "overwrite";
  static Fields<OverwriteKernel> Space() {
    return {{"width", &OverwriteKernel::width, kWidths},
            {"threads", &OverwriteKernel::threads, kRowThreads}};
  }
  static bool Applies(const Op& op) { return Is<Scatter>(op) && op.As<Scatter>()->distinct; }
  static OverwriteKernel Defaults(const Op& op, const DeviceInfo& device) {
    return {.width = VectorWidth(device, op.As<Scatter>()->inner), .threads = RowThreads(device)};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Scatter& scatter = *op.As<Scatter>();
    if (!UpdatesInPlace(op, launcher.graph())) {
      RETURN_IF_ERROR(launcher.Schedule({.primitive = Map{},
                                         .epilogue = op.inputs[Scatter::kStart],
                                         .destination = op.destination,
                                         .origins = op.origins}));
    }
    KernelWriter kernel = launcher.Kernel("overwrite");
    kernel.DefineTypes(op.inputs[Scatter::kUpdates].type(), width);
    kernel.Size("LENGTH", scatter.length);
    kernel.Input("indices", op.inputs[Scatter::kIndices], {.cols = scatter.count});
    kernel.Input("updates", op.inputs[Scatter::kUpdates], {.cols = scatter.inner, .width = width});
    kernel.Output(op, scatter.inner, width);
    const size_t first = launcher.dispatches().size();
    RETURN_IF_ERROR(LaunchRows(launcher, kernel,
                               {.rows = scatter.count,
                                .cols = scatter.inner,
                                .width = width,
                                .threads = threads,
                                .work = 2,
                                .rounds = 1 + StoreRounds(op, scatter.inner, width)}));
    // Of its destination it moves only the rows that it writes.
    const std::span parts = std::span(launcher.dispatches()).subspan(first);
    const int64_t bytes = 2 * ByteCount(op.destination.type, scatter.count * scatter.inner);
    for (Dispatch& part : parts)
      part.bytes = static_cast<double>(bytes) / static_cast<double>(parts.size());
    return absl::OkStatus();
  }

  int width = 1;
  int threads = 32;
};

}  // namespace

Variant OverwriteVariant() { return VariantOf<OverwriteKernel>(); }

}  // namespace litegpu
