#include "common/kernels/general/radix_sort.h"

#include <bit>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/kernels/base/scratch.h"
#include "common/kernels/general/splits.h"

namespace litegpu {

absl::Status RadixSort::Sort(const Expression& indices, int64_t length, const Operand& sorted,
                             Launcher& launcher) const {
  const int64_t count = sorted.view.count() / 2;
  const auto key_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(length)));
  const int64_t passes = CeilDiv(key_bits, digit_bits);
  const int64_t bits = CeilDiv(key_bits, passes);
  const int64_t digits = int64_t{1} << bits;
  const int64_t chunks = CeilDiv(count, steps);
  if (digits * chunks > kMaxElements) return Unsupported("there are too many counters");

  Expression entries = indices;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const auto launch = [&](const std::optional<Operand>& starts, const Operand& destination) {
      KernelWriter kernel = launcher.Kernel("radix_sort");
      kernel.DefineTypes(Arithmetic::kInt, 1);
      kernel.Flag("FIRST_PASS", pass == 0);
      kernel.Flag("PLACES", starts.has_value());
      kernel.Define("DIGITS", digits);
      kernel.Define("STEPS", steps);
      kernel.Size("SHIFT", pass * bits);
      kernel.Size("CHUNKS", chunks);
      kernel.Size("COUNT", count);
      kernel.Size("LENGTH", length);
      kernel.Input(pass == 0 ? "indices" : "entries", entries, {.cols = pass == 0 ? count : 2});
      if (starts) kernel.Input("starts", Expression::Load(*starts), {.cols = chunks});
      kernel.Output(Writing(destination), starts ? 2 : chunks, 1);
      return launcher.Launch(kernel, {CeilDiv(chunks, sorters), 1, 1}, {sorters, 1, 1},
                             {.flops = 8 * static_cast<double>(count),
                              .shared_bytes = digits * sorters * 4,
                              .rounds = steps + 2 * digits});
    };
    const Operand counts = launcher.Scratch(DataType::kInt32, digits * chunks);
    const Operand starts = launcher.Scratch(DataType::kInt32, digits * chunks);
    const Operand next = pass + 1 < passes ? launcher.Scratch(DataType::kInt32, 2 * count) : sorted;
    RETURN_IF_ERROR(launch(std::nullopt, counts));
    const Scan running = {.outer = 1, .length = digits * chunks, .inner = 1, .exclusive = true};
    RETURN_IF_ERROR(launcher.Schedule(FromScratch(Writing(starts), running, counts)));
    RETURN_IF_ERROR(launch(starts, next));
    entries = Expression::Load(next);
  }
  return absl::OkStatus();
}

}  // namespace litegpu
