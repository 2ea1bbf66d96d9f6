// The three variants for reductions: along rows, down columns, and to a position.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/base/row_grid.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/combine.h"
#include "common/kernels/general/row_slices.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// The most vectors that one thread combines before a second pass takes over.
// It bounds rounding error too.
const std::vector<int> kSteps = {16, 64, 256, 2048};

int64_t ScalarBytes(const Op& op) { return BitsOf(StorageOf(op.inputs.front().type())) / 8; }

bool Combines(const Op& op) { return Is<Reduce>(op) && !GivesPosition(op.As<Reduce>()->combine); }

// The op itself, or with splits a first pass into scratch and a second from it.
struct ReducePasses {
  ReducePasses(Launcher& launcher, const Op& op, int64_t splits) : first(op) {
    if (splits == 1) return;
    Reduce rest = *op.As<Reduce>();
    rest.length = splits;
    const Operand partial =
        launcher.Scratch(StorageOf(op.inputs.front().type()), rest.outer * splits * rest.inner);
    first = IntoScratch(op, partial);
    second = FromScratch(op, rest, partial);
  }
  absl::Status Finish(Launcher& launcher) const {
    return second ? launcher.Schedule(*second) : absl::OkStatus();
  }

  Op first;
  std::optional<Op> second;
};

KernelWriter ReduceKernel(Launcher& launcher, absl::string_view path, const Op& op, int width) {
  KernelWriter kernel = launcher.Kernel(path);
  kernel.DefineTypes(op.inputs.front().type(), width);
  DefineCombine(kernel, op.As<Reduce>()->combine, op.inputs.front().type());
  kernel.Size("LENGTH", op.As<Reduce>()->length);
  return kernel;
}

struct ReduceRowsKernel : RowSlices {
  static constexpr char kName[] = "reduce_rows";
  static Fields<ReduceRowsKernel> Space() {
    return {{"width", &RowSlices::width, kWidths},
            {"slices", &RowSlices::slices, kRowSlices},
            {"steps", &ReduceRowsKernel::steps, kSteps},
            {"subgroups", &RowSlices::subgroups}};
  }
  static bool Applies(const Op& op) { return Combines(op) && op.As<Reduce>()->inner == 1; }
  // Subgroups need a feature of their own for int64, and OpenCL's have no product.
  static bool SubgroupsServe(const Op& op) {
    return op.inputs.front().type() != Arithmetic::kLong &&
           op.As<Reduce>()->combine != Combine::kProduct;
  }
  static ReduceRowsKernel Defaults(const Op& op, const DeviceInfo& device) {
    ReduceRowsKernel defaults = {For(device, op.As<Reduce>()->length)};
    defaults.subgroups &= SubgroupsServe(op);
    return defaults;
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    if (subgroups && !SubgroupsServe(op)) return Unsupported("subgroups lack this operation");
    const Reduce& reduce = *op.As<Reduce>();
    const int64_t split_length = int64_t{slices} * width * steps;
    const int64_t splits = CeilDiv(reduce.length, split_length);
    const ReducePasses passes(launcher, op, splits);
    KernelWriter kernel = ReduceKernel(launcher, "reduce_rows", op, width);
    kernel.Size("ROWS", reduce.outer);
    kernel.Size("SPLITS", splits);
    kernel.Size("SPLIT_LENGTH", split_length);
    kernel.Input("source", op.inputs.front(), {.cols = reduce.length, .width = width});
    kernel.Output(passes.first, 1, 1);
    const int64_t rows = Define(kernel, launcher.device());
    RETURN_IF_ERROR(launcher.Launch(kernel, {splits, CeilDiv(reduce.outer, rows), 1},
                                    {slices, rows, 1},
                                    {.flops = Flops(op),
                                     .shared_bytes = slices * rows * ScalarBytes(op),
                                     .rounds = std::min<int64_t>(steps, Steps(reduce.length)) +
                                               CombineRounds(launcher.device())}));
    return passes.Finish(launcher);
  }

  int steps = 64;
};

struct ReduceColumnsKernel {
  static constexpr char kName[] = "reduce_columns";
  static Fields<ReduceColumnsKernel> Space() {
    return {
        {"width", &ReduceColumnsKernel::width, kWidths},
        {"lanes", &ReduceColumnsKernel::lanes, {1, 4, 8, 32}},
        {"slices", &ReduceColumnsKernel::slices, {1, 4, 8, 16, 32}, &ReduceColumnsKernel::lanes},
        {"steps", &ReduceColumnsKernel::steps, kSteps}};
  }
  static bool Applies(const Op& op) { return Combines(op); }
  static ReduceColumnsKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Reduce& reduce = *op.As<Reduce>();
    const int width = VectorWidth(device, reduce.inner);
    const int64_t vectors = CeilDiv(reduce.inner, width);
    const int slices = reduce.length <= 16 ? 1 : reduce.length <= 128 ? 8 : 16;
    const int lanes = vectors == 1 ? 1 : vectors <= 4 ? 4 : slices == 1 && vectors >= 32 ? 32 : 8;
    return {.width = width, .lanes = lanes, .slices = slices};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Reduce& reduce = *op.As<Reduce>();
    const int64_t split_length = int64_t{slices} * steps;
    const int64_t splits = CeilDiv(reduce.length, split_length);
    const int64_t group_cols = int64_t{lanes} * width;
    const ReducePasses passes(launcher, op, splits);
    KernelWriter kernel = ReduceKernel(launcher, "reduce_columns", op, width);
    kernel.Define("SLICES", slices);
    kernel.Size("COLS", reduce.inner);
    kernel.Size("SPLITS", splits);
    kernel.Size("SPLIT_LENGTH", split_length);
    kernel.Input("source", op.inputs.front(), {.cols = reduce.inner, .width = width});
    kernel.Output(passes.first, reduce.inner, width);
    RETURN_IF_ERROR(launcher.Launch(
        kernel, {CeilDiv(reduce.inner, group_cols), splits, reduce.outer}, {lanes, slices, 1},
        {.flops = Flops(op),
         .shared_bytes = group_cols * slices * ScalarBytes(op),
         .rounds = std::min<int64_t>(steps, CeilDiv(reduce.length, slices)) +
                   StoreRounds(passes.first, reduce.inner, width)}));
    return passes.Finish(launcher);
  }

  int width = 1;
  int lanes = 1;
  int slices = 1;
  int steps = 64;
};

struct ReducePositionKernel {
  static constexpr char kName[] = "reduce_position";
  static Fields<ReducePositionKernel> Space() {
    return {{"slices", &ReducePositionKernel::slices, kRowSlices},
            {"splits", &ReducePositionKernel::splits, kLoopSplits}};
  }
  static bool Applies(const Op& op) { return Is<Reduce>(op) && !Combines(op); }
  static ReducePositionKernel Defaults(const Op& op, const DeviceInfo& device) {
    const Reduce& reduce = *op.As<Reduce>();
    const int64_t columns = reduce.outer * reduce.inner;
    const int slices = SlicesFor(device, reduce.length / 4);
    return {.slices = slices,
            .splits = LoopSplitsFor(device, columns * slices, CeilDiv(reduce.length, slices))};
  }

  // One dispatch, which gives a position for each `split_length` of `count` rows.
  struct Pass {
    int64_t count;
    int64_t split_length;
    // The rows to look at, if not all.
    std::optional<Operand> candidates = std::nullopt;
  };

  absl::Status Launch(const Op& op, const Pass& pass, Launcher& launcher) const {
    const Reduce& reduce = *op.As<Reduce>();
    const int64_t columns = reduce.outer * reduce.inner;
    const int64_t parts = CeilDiv(pass.count, pass.split_length);
    KernelWriter kernel = ReduceKernel(launcher, "reduce_position", op, 1);
    kernel.Define("SLICES", slices);
    kernel.Flag("JOINS", pass.candidates.has_value());
    kernel.Size("ROWS", reduce.outer);
    kernel.Size("COLS", reduce.inner, SpecializeIf(reduce.inner == 1));
    kernel.Size("COUNT", pass.count);
    kernel.Size("SPLITS", parts);
    kernel.Size("SPLIT_LENGTH", pass.split_length);
    kernel.Input("source", op.inputs.front(), {.cols = reduce.inner});
    if (pass.candidates)
      kernel.Input("candidates", Expression::Load(*pass.candidates), {.cols = reduce.inner});
    kernel.Output(op, reduce.inner, 1);
    const int64_t rows = GroupRows(launcher.device(), slices);
    return launcher.Launch(kernel, {parts, CeilDiv(columns, rows), 1}, {slices, rows, 1},
                           {.flops = static_cast<double>(columns * pass.count),
                            .shared_bytes = slices * rows * (ScalarBytes(op) + 4),
                            .rounds = CeilDiv(pass.split_length, slices)});
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const Reduce& reduce = *op.As<Reduce>();
    const Pass first = {.count = reduce.length,
                        .split_length = RoundUp(CeilDiv(reduce.length, splits), slices)};
    const int64_t parts = CeilDiv(reduce.length, first.split_length);
    if (parts == 1) return Launch(op, first, launcher);
    const Operand candidates =
        launcher.Scratch(DataType::kInt32, reduce.outer * parts * reduce.inner);
    RETURN_IF_ERROR(Launch(IntoScratch(op, candidates), first, launcher));
    return Launch(op, {.count = parts, .split_length = parts, .candidates = candidates}, launcher);
  }

  int slices = 1;
  // How many groups share a column.
  int splits = 1;
};

}  // namespace

Variant ReduceRowsVariant() { return VariantOf<ReduceRowsKernel>(); }
Variant ReduceColumnsVariant() { return VariantOf<ReduceColumnsKernel>(); }
Variant ReducePositionVariant() { return VariantOf<ReducePositionKernel>(); }

}  // namespace litegpu
