#include "common/kernels/helpers.h"

#include <algorithm>

#include "common/base/integers.h"

namespace litegpu {

int VectorWidth(const DeviceInfo& device, int64_t cols) {
  const int widest = HasWideThreads(device) ? device.traits.vector_width : 4;
  // A ragged last vector costs as much as several whole ones.
  for (int width = widest; width >= 4; width /= 2) {
    if (cols % width == 0 || cols >= 8 * int64_t{width}) return width;
  }
  return cols >= 3 && HasWideThreads(device) ? 4 : 1;
}

int DividingWidth(int width, int64_t count) {
  while (count % width != 0) width /= 2;
  return width == 2 ? 1 : width;
}

Config RowDefaults(const DeviceInfo& device, int64_t cols) {
  return {{"width", VectorWidth(device, cols)},
          {"threads", HasWideThreads(device)                        ? 1
                      : device.device_class == DeviceClass::kMobile ? 64
                                                                    : 128}};
}

absl::Status LaunchRows(Scheduler& scheduler, KernelWriter& kernel, const Config& config,
                        int64_t rows, int64_t cols, int width, int64_t work) {
  kernel.Size("ROWS", rows);
  kernel.Size("COLS", cols);
  const int64_t vectors = CeilDiv(cols, width);
  const int64_t threads = config.at("threads");
  Scheduler::Cost cost{.flops = static_cast<double>(rows * cols) * static_cast<double>(work),
                       .rounds = work};
  if (threads == 1) {
    // A block is long enough to hide the cost of starting a thread.
    constexpr int64_t kBlockWork = 1024;
    const int64_t block = CeilDiv(kBlockWork, work);
    const int64_t col_steps = CeilDiv(vectors, CeilDiv(vectors, std::max<int64_t>(block, 64)));
    const int64_t row_steps = std::max<int64_t>(block / vectors, 1);
    kernel.Define("ROWS_EACH_THREAD", 1);
    kernel.Size("ROW_STEPS", row_steps);
    kernel.Size("COL_STEP", col_steps * width);
    cost.rounds = (work + width + 2) * col_steps * row_steps;
    return scheduler.Launch(kernel, {CeilDiv(vectors, col_steps), CeilDiv(rows, row_steps), 1},
                            {1, 1, 1}, cost);
  }
  // The widest group that leaves few threads past the end of a row idle.
  int64_t across = std::min(threads, CeilPowerOfTwo(vectors));
  while (across > 2 && rows > 1 && RoundUp(vectors, across) * 8 > vectors * 9) across /= 2;
  const int64_t down = threads / across;
  return scheduler.Launch(kernel, {CeilDiv(vectors, across), CeilDiv(rows, down), 1},
                          {across, down, 1}, cost);
}

void DefineWindow(KernelWriter& kernel, const Window& window, bool bake_strides) {
  constexpr std::array kSuffixes = {"_Z", "_Y", "_X"};
  for (int i = 0; i < kSpatialAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    const auto name = [&](absl::string_view field) { return absl::StrCat(field, kSuffixes[i]); };
    const int64_t usual = axis == WindowAxis{} ? 1 : -1;
    kernel.Size(name("INPUT"), axis.input, usual);
    kernel.Size(name("OUTPUT"), axis.output, usual);
    kernel.Size(name("STRIDE"), axis.stride, bake_strides ? axis.stride : usual);
    kernel.Size(name("BEFORE"), axis.before, usual == 1 ? 0 : INT32_MIN);
    kernel.Size(name("DILATION"), axis.dilation, 1);
    kernel.Define(name("FILTER"), axis.filter);
  }
  kernel.Define("TAPS", window.taps());
  kernel.Define("PADDED", window.padded() ? 1 : 0);
  kernel.Include("window");
}

// AVX2 has 16 vector registers; AVX-512 and NEON have 32. There are few sizes of
// tile, since each is a program that is slow to compile.
WideTile WideTile::For(const DeviceInfo& device, int64_t rows, int64_t cols, int width) {
  const bool few_registers = device.traits.vector_width == 8;
  const int64_t across = CeilDiv(cols, width);
  int vectors = (!few_registers || rows == 1) && RoundUp(across, 4) * 8 <= across * 9 ? 4 : 2;
  if (across == 1) vectors = 1;
  if (rows == 1) return {1, vectors};
  return {vectors * 8 <= (few_registers ? 12 : 24) ? 8 : 6, vectors};
}

void DefineCombine(KernelWriter& kernel, Combine combine, Arithmetic type) {
  constexpr std::array kFunctions = {"op_add", "op_mul", "op_min", "op_max",
                                     "op_min", "op_max", "op_last"};
  kernel.Define("COMBINE", kFunctions[static_cast<size_t>(combine)]);
  kernel.Define("BETTER(a, b)", combine == Combine::kArgMin ? "((a) < (b))" : "((a) > (b))");
  kernel.Input("identity", Expression::Literal(type, Identity(combine, type)), 1, 1);
}

Op IntoScratch(const Op& op, const Operand& scratch) {
  Op first = op;
  first.epilogue = Expression::Result(ArithmeticOf(scratch.type));
  first.destination = scratch;
  return first;
}

Op FromScratch(const Op& op, const Primitive& primitive, const Operand& scratch) {
  Op second = op;
  second.primitive = primitive;
  second.inputs = {Expression::Load(scratch)};
  return second;
}

}  // namespace litegpu
