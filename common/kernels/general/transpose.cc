#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "absl/status/status.h"
#include "common/base/integers.h"
#include "common/base/status.h"
#include "common/graph/work.h"
#include "common/kernels/base/fields.h"
#include "common/kernels/general/splits.h"
#include "common/kernels/general/variants.h"

namespace litegpu {

namespace {

// A map's result as [outer, down, middle, across], where one operand runs on in memory along
// `down`.
struct Transposition {
  static std::optional<Transposition> Of(const Op& op) {
    if (!Is<Map>(op) || op.destination.view.innermost().stride != 1) return std::nullopt;
    for (int index = 0; index < std::ssize(op.epilogue.operands()); ++index) {
      const Operand& operand = op.epilogue.operands()[index];
      View::Dimensions dimensions = operand.view.dimensions();
      const auto run = std::ranges::find(dimensions, 1, &View::Dimension::stride);
      const View::Dimension across = operand.view.innermost();
      if (run == dimensions.end() || std::abs(across.stride) <= 1) continue;
      const int64_t down = run->size;
      const int64_t middle = View(0, View::Dimensions(run + 1, dimensions.end() - 1)).count();
      std::rotate(run, run + 1, dimensions.end());
      return Transposition{
          .index = index,
          .source = {operand.value, operand.type, {operand.view.offset(), dimensions}},
          .down = down,
          .middle = middle,
          .across = across.size};
    }
    return std::nullopt;
  }

  // The operand, and the same as [outer, middle, across, down].
  int index;
  Operand source;
  int64_t down;
  int64_t middle;
  int64_t across;
};

struct TransposeKernel {
  static constexpr char kName[] = "transpose";
  static Fields<TransposeKernel> Space() {
    return {{"width", &TransposeKernel::width, {1, 4}},
            {"tile", &TransposeKernel::tile, {16, 32, 64}},
            {"lines", &TransposeKernel::lines, {4, 8, 16}}};
  }
  static bool Applies(const Op& op) { return Transposition::Of(op).has_value(); }
  static bool Suits(const Op& op, const Graph&, const DeviceInfo& device) {
    // With a shorter side, the lines that a plain map touches stay in the cache.
    constexpr int64_t kShortestSide = 12;
    const std::optional<Transposition> axes = Transposition::Of(op);
    return device.traits.fast_shared_memory && axes &&
           std::min(axes->down, axes->across) >= kShortestSide && LoopRounds(op.epilogue) == 0;
  }
  static TransposeKernel Defaults(const Op& op, const DeviceInfo&) {
    const std::optional<Transposition> axes = Transposition::Of(op);
    const int tile = axes && std::min(axes->down, axes->across) > 16 ? 32 : 16;
    // Ragged rows would be stored lane by lane.
    const bool vectors = axes && StoreRounds(op, axes->across, 4) == 0;
    return {.width = vectors ? 4 : 1, .tile = tile, .lines = vectors ? 16 : 4};
  }

  absl::Status Emit(const Op& op, Launcher& launcher) const {
    const std::optional<Transposition> axes = Transposition::Of(op);
    if (!axes) return Unsupported("no operand is transposed");
    Op rest = op;
    rest.inputs = {Expression::Load(axes->source)};
    const Arithmetic type = rest.inputs.front().type();
    rest.epilogue = op.epilogue.Substitute(axes->index, Expression::Result(type));

    KernelWriter kernel = launcher.Kernel("transpose");
    kernel.DefineTypes(type, width);
    kernel.Define("TILE", tile);
    kernel.Size("DOWN", axes->down);
    kernel.Size("MIDDLE", axes->middle, SpecializeIf(axes->middle == 1));
    kernel.Size("ACROSS", axes->across);
    kernel.Input("source", rest.inputs.front(), {.cols = axes->down, .width = width});
    kernel.Output(rest, axes->across, width);
    const int64_t count = op.destination.view.count();
    const int64_t each = 2 + LoopRounds(op.epilogue) + StoreRounds(op, axes->across, width);
    return launcher.Launch(
        kernel,
        {CeilDiv(axes->across, tile), CeilDiv(axes->down, tile), count / axes->down / axes->across},
        {tile / width, lines, 1},
        {.flops = static_cast<double>(count * std::ssize(op.epilogue.terms())),
         .shared_bytes = ByteCount(StorageOf(type), int64_t{tile} * (tile + 1)),
         .rounds = tile / lines * each});
  }

  int width = 1;
  int tile = 16;
  // The lines of the tile that a group moves at once.
  int lines = 4;
};

}  // namespace

Variant TransposeVariant() { return VariantOf<TransposeKernel>(); }

}  // namespace litegpu
