// Variants for reductions and row normalisation.

#include <algorithm>

#include "common/base/integers.h"
#include "common/kernels/families.h"
#include "common/kernels/helpers.h"

namespace litegpu {

namespace {

const Parameter kSlices = {"slices", {1, 4, 8, 16, 32, 64, 128, 256}};
// The most vectors that one thread combines before a second pass takes over.
// It bounds rounding error too.
const Parameter kSteps = {"steps", {16, 64, 256, 2048}};

int64_t ScalarBytes(const Op& op) { return BitsOf(StorageOf(op.inputs[0].type())) / 8; }

// Threads to share a row of `vectors`, so that each has a few.
int SlicesFor(const DeviceInfo& device, int64_t vectors, int64_t rows) {
  if (HasWideThreads(device) || (IsCpu(device) && rows >= 8 && vectors <= 4096)) return 1;
  const int64_t most =
      std::min<int64_t>(device.limits.group_size >= 256 ? 256 : 128,
                        device.device_class == DeviceClass::kDesktop || vectors > 4096 ? 256 : 64);
  const int64_t slices = std::min(CeilPowerOfTwo(vectors / 4), most);
  return slices < 4 ? 1 : static_cast<int>(slices);
}

// Rows of a group that has `slices` threads on each.
int64_t GroupRows(const DeviceInfo& device, int64_t slices) {
  return HasWideThreads(device) ? 1 : std::max<int64_t>(64 / slices, 1);
}

int StepsFor(const DeviceInfo& device) { return IsCpu(device) ? 2048 : 64; }

const Parameter kSubgroups = {"subgroups", {0, 1}};

// Sets a kernel up for `slices` threads along x on each row, and gives the rows of a group.
absl::StatusOr<int64_t> ShareRows(KernelWriter& kernel, const Config& config,
                                  const DeviceInfo& device) {
  if (config.at("subgroups") == 0) return GroupRows(device, config.at("slices"));
  if (!device.features.subgroup_arithmetic)
    return Unsupported("the device has no subgroup arithmetic");
  kernel.Define("SUBGROUPS", 1);
  return 1;
}

// The op itself, or with splits a first pass into scratch and a second from it.
struct Passes {
  Passes(Scheduler& scheduler, const Op& op, int64_t splits) : first(op) {
    if (splits == 1) return;
    Reduce rest = *op.As<Reduce>();
    rest.length = splits;
    const Operand partial =
        scheduler.Scratch(StorageOf(op.inputs[0].type()), rest.outer * splits * rest.inner);
    first = IntoScratch(op, partial);
    second = FromScratch(op, rest, partial);
  }
  absl::Status Finish(Scheduler& scheduler) const {
    return second ? scheduler.Schedule(*second) : absl::OkStatus();
  }

  Op first;
  std::optional<Op> second;
};

KernelWriter ReduceKernel(Scheduler& scheduler, absl::string_view name, const Op& op,
                          const Config& config, int width) {
  KernelWriter kernel = scheduler.Kernel(name, config);
  kernel.DefineTypes(op.inputs[0].type(), width);
  DefineCombine(kernel, op.As<Reduce>()->combine, op.inputs[0].type());
  kernel.Define("SLICES", config.at("slices"));
  kernel.Size("LENGTH", op.As<Reduce>()->length);
  kernel.Include("slices");
  return kernel;
}

double Elements(const Reduce& reduce) {
  return static_cast<double>(reduce.outer * reduce.length * reduce.inner);
}

absl::Status EmitRows(const Op& op, const Config& config, Scheduler& scheduler) {
  const Reduce& reduce = *op.As<Reduce>();
  const int width = config.at("width");
  const int64_t slices = config.at("slices");
  const int64_t split_length = slices * width * config.at("steps");
  const int64_t splits = CeilDiv(reduce.length, split_length);
  const Passes passes(scheduler, op, splits);
  KernelWriter kernel = ReduceKernel(scheduler, "reduce_rows", op, config, width);
  kernel.Size("ROWS", reduce.outer);
  kernel.Size("SPLITS", splits);
  kernel.Size("SPLIT_LENGTH", split_length);
  kernel.Input("source", op.inputs[0], reduce.length, width);
  kernel.Output(passes.first, 1, 1);
  ASSIGN_OR_RETURN(const int64_t rows, ShareRows(kernel, config, scheduler.device()));
  RETURN_IF_ERROR(
      scheduler.Launch(kernel, {splits, CeilDiv(reduce.outer, rows), 1}, {slices, rows, 1},
                       {Elements(reduce), slices * rows * ScalarBytes(op), config.at("steps")}));
  return passes.Finish(scheduler);
}

absl::Status EmitColumns(const Op& op, const Config& config, Scheduler& scheduler) {
  const Reduce& reduce = *op.As<Reduce>();
  const int width = config.at("width");
  const int64_t slices = config.at("slices");
  const int64_t lanes = config.at("lanes");
  const int64_t split_length = slices * config.at("steps");
  const int64_t splits = CeilDiv(reduce.length, split_length);
  const Passes passes(scheduler, op, splits);
  KernelWriter kernel = ReduceKernel(scheduler, "reduce_columns", op, config, width);
  kernel.Size("COLS", reduce.inner);
  kernel.Size("SPLITS", splits);
  kernel.Size("SPLIT_LENGTH", split_length);
  kernel.Input("source", op.inputs[0], reduce.inner, width);
  kernel.Output(passes.first, reduce.inner, width);
  RETURN_IF_ERROR(scheduler.Launch(
      kernel, {CeilDiv(reduce.inner, lanes * width), splits, reduce.outer}, {lanes, slices, 1},
      {Elements(reduce), lanes * slices * width * ScalarBytes(op), config.at("steps")}));
  return passes.Finish(scheduler);
}

Config ColumnDefaults(const Op& op, const DeviceInfo& device) {
  const Reduce& reduce = *op.As<Reduce>();
  const int width = VectorWidth(device, reduce.inner);
  if (HasWideThreads(device))
    return {{"width", width}, {"lanes", 1}, {"slices", 1}, {"steps", 256}};
  const int64_t vectors = CeilDiv(reduce.inner, width);
  const int slices = reduce.length <= 16 || (IsCpu(device) && vectors >= 8) ? 1
                     : reduce.length <= 128                                 ? 8
                                                                            : 16;
  const int lanes = vectors == 1 ? 1 : vectors <= 4 ? 4 : slices == 1 && vectors >= 32 ? 32 : 8;
  return {{"width", width}, {"lanes", lanes}, {"slices", slices}, {"steps", StepsFor(device)}};
}

absl::Status EmitPosition(const Op& op, const Config& config, Scheduler& scheduler) {
  const Reduce& reduce = *op.As<Reduce>();
  const int64_t slices = config.at("slices");
  KernelWriter kernel = ReduceKernel(scheduler, "reduce_position", op, config, 1);
  kernel.Size("ROWS", reduce.outer);
  kernel.Size("COLS", reduce.inner, 1);
  kernel.Input("source", op.inputs[0], reduce.inner, 1);
  kernel.Output(op, reduce.inner, 1);
  const int64_t rows = GroupRows(scheduler.device(), slices);
  return scheduler.Launch(
      kernel, {1, CeilDiv(reduce.outer * reduce.inner, rows), 1}, {slices, rows, 1},
      {Elements(reduce), slices * rows * (ScalarBytes(op) + 4), reduce.length / slices + slices});
}

// Launches a kernel that uses parts/rows.kernel.
absl::Status LaunchWholeRows(Scheduler& scheduler, KernelWriter& kernel, const Op& op,
                             const Config& config, int64_t cols) {
  const int width = config.at("width");
  const int64_t slices = config.at("slices");
  const int64_t all_rows = op.destination.view.count() / cols;
  kernel.DefineTypes(Arithmetic::kFloat, width);
  kernel.Define("SLICES", slices);
  kernel.Size("ROWS", all_rows);
  kernel.Size("COLS", cols);
  kernel.Include("slices");
  kernel.Include("rows");
  kernel.Output(op, cols, width);
  ASSIGN_OR_RETURN(const int64_t rows, ShareRows(kernel, config, scheduler.device()));
  return scheduler.Launch(kernel, {1, CeilDiv(all_rows, rows), 1}, {slices, rows, 1},
                          {8.0 * static_cast<double>(all_rows * cols), slices * rows * 4,
                           CeilDiv(cols, slices * width) * (3 + width)});
}

absl::Status EmitRowSums(const Op& op, const Config& config, Scheduler& scheduler) {
  const int64_t cols = op.As<RowSums>()->cols;
  KernelWriter kernel = scheduler.Kernel("row_sums", config);
  kernel.Define("SUMS", op.inputs.size());
  kernel.Input("first", op.inputs[0], cols, config.at("width"));
  if (op.inputs.size() > 1) kernel.Formula("second", op.inputs[1], cols, config.at("width"), 1);
  return LaunchWholeRows(scheduler, kernel, op, config, cols);
}

absl::Status EmitNormalize(const Op& op, const Config& config, Scheduler& scheduler) {
  const Normalize& normalize = *op.As<Normalize>();
  const int width = config.at("width");
  KernelWriter kernel = scheduler.Kernel("normalize", config);
  kernel.Define("SOFTMAX", static_cast<int>(Norm::kSoftmax));
  kernel.Define("L2", static_cast<int>(Norm::kL2));
  kernel.Define("NORM", static_cast<int>(normalize.norm));
  kernel.Define("EXP", kernel.math().Function("op_exp", Arithmetic::kFloat, width));
  if (normalize.norm == Norm::kLogSoftmax) kernel.math().Special("op_log");

  kernel.Input("parameter", Expression::Literal(Arithmetic::kFloat, NumberOf(normalize.parameter)),
               1, 1);
  kernel.Input("source", op.inputs[0], normalize.cols, width);
  return LaunchWholeRows(scheduler, kernel, op, config, normalize.cols);
}

bool Combines(const Op& op) { return Is<Reduce>(op) && !GivesPosition(op.As<Reduce>()->combine); }

Config SlicedRowDefaults(const DeviceInfo& device, int64_t rows, int64_t cols) {
  const int width = VectorWidth(device, cols);
  const int slices = SlicesFor(device, cols / width, rows);
  const bool subgroups = device.features.subgroup_arithmetic && !IsCpu(device) &&
                         slices >= device.features.subgroup_size;
  return {{"width", width}, {"slices", slices}, {"subgroups", subgroups ? 1 : 0}};
}

}  // namespace

Variant ReduceRowsVariant() {
  const auto defaults = [](const Op& op, const DeviceInfo& device) {
    Config config = SlicedRowDefaults(device, op.As<Reduce>()->outer, op.As<Reduce>()->length);
    config["steps"] = StepsFor(device);
    return config;
  };
  return {"reduce_rows",
          {kWidths, kSlices, kSteps, kSubgroups},
          [](const Op& op) { return Combines(op) && op.As<Reduce>()->inner == 1; },
          AlwaysSuits,
          defaults,
          EmitRows};
}

Variant ReduceColumnsVariant() {
  return {
      "reduce_columns", {kWidths, {"lanes", {1, 4, 8, 32}}, {"slices", {1, 4, 8, 16, 32}}, kSteps},
      Combines,         AlwaysSuits,
      ColumnDefaults,   EmitColumns};
}

Variant ReducePositionVariant() {
  const auto defaults = [](const Op& op, const DeviceInfo& device) {
    const Reduce& reduce = *op.As<Reduce>();
    return Config{{"slices", SlicesFor(device, reduce.length / 4, reduce.outer * reduce.inner)}};
  };
  return {
      "reduce_position", {kSlices}, [](const Op& op) { return Is<Reduce>(op) && !Combines(op); },
      AlwaysSuits,       defaults,  EmitPosition};
}

Variant NormalizeVariant() {
  const auto defaults = [](const Op& op, const DeviceInfo& device) {
    return SlicedRowDefaults(device, op.As<Normalize>()->rows, op.As<Normalize>()->cols);
  };
  return {"normalize",  {kWidths, kSlices, kSubgroups}, Is<Normalize>, AlwaysSuits, defaults,
          EmitNormalize};
}

Variant RowSumsVariant() {
  const auto defaults = [](const Op& op, const DeviceInfo& device) {
    return SlicedRowDefaults(device, op.As<RowSums>()->rows, op.As<RowSums>()->cols);
  };
  return {"row_sums", {kWidths, kSlices, kSubgroups}, Is<RowSums>, AlwaysSuits, defaults,
          EmitRowSums};
}

}  // namespace litegpu
