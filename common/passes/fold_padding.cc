#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/passes/passes.h"
#include "common/passes/usage.h"
#include "common/reference/reference.h"

namespace litegpu {

namespace {

// The convolution's window over the tensor that `pad` reads, if `pad` only
// extends the spatial axes.
std::optional<Window> Unpadded(const Convolution& convolution, const Pad& pad) {
  // Axes of size 1 may sit anywhere, so the two shapes are matched without them.
  const Shape image = ImageShape{convolution.batch, convolution.window.Each(&WindowAxis::input),
                                 convolution.in_channels}
                          .ToShape(kSpatialAxes + 2);
  const Shape padded = *PadShape(pad.shape, pad.amounts);
  Window window = convolution.window;
  window.mode = pad.mode;
  int image_axis = 0;
  for (int axis = 0; axis < Rank(padded); ++axis) {
    if (padded[axis] == 1) continue;
    while (image_axis < Rank(image) && image[image_axis] == 1) ++image_axis;
    if (image_axis == Rank(image) || image[image_axis] != padded[axis]) return std::nullopt;
    const int spatial = image_axis++ - 1;
    if (pad.amounts[axis] == PadAmount{}) continue;
    if (spatial < 0 || spatial >= kSpatialAxes || pad.amounts[axis].between != 0)
      return std::nullopt;
    window.axes[spatial].input = pad.shape[axis];
    window.axes[spatial].before += pad.amounts[axis].before;
  }
  return window;
}

// Whether a convolution can read `input` as quickly as a dense image.
bool HasContiguousRows(const Expression& input, int64_t channels) {
  if (!input.Is(Opcode::kLoad)) return false;
  const auto parts = input.operands()[0].view.Split(channels);
  return parts && parts->second.IsDense();
}

bool IsZero(const Expression& formula) {
  return formula.operands().empty() && reference::ValueOf(formula) == Number{};
}

bool ScanIsFinite(const Constant& constant, const Operand& operand) {
  const auto [low, high] = operand.view.Extent();
  for (int64_t i = low; i < high; ++i) {
    if (!std::isfinite(LoadElement(operand.type, constant.data(), i).real)) return false;
  }
  return true;
}

// A kernel may skip its window's padding, but a zero that the model wrote, times an infinite
// weight, is NaN.
bool AreKnownToBeFinite(const Graph& graph, const Usage& usage, const Expression& weights) {
  return std::ranges::all_of(weights.operands(), [&](const Operand& operand) {
    if (!IsFloat(operand.type)) return true;
    if (const ConstantPtr& constant = graph.values[operand.value].constant) {
      return constant->Answer(absl::StrCat("finite: ", operand.view.ToString()),
                              [&] { return ScanIsFinite(*constant, operand); });
    }
    const int producer = usage.Producer(operand);
    return producer >= 0 && graph.ops[producer].widens &&
           AreKnownToBeFinite(graph, usage, graph.ops[producer].epilogue);
  });
}

// Mirroring a position takes some ten instructions at each tap, for each tile of a pixel's results.
// A copy costs more only where the source has enough channels for them.
bool MirrorsCheaply(const Convolution& convolution) {
  constexpr int64_t kTapsAChannel = 20;
  return convolution.window.taps() * convolution.out_channels <=
         kTapsAChannel * convolution.in_channels;
}

}  // namespace

void FoldPadding(Graph& graph, bool mirrored_too) {
  const Usage usage(graph);
  const auto producer_of = [&](const Expression& input) -> const Op* {
    if (input.operands().size() != 1) return nullptr;
    const Operand& image = input.operands().front();
    const int index = image == graph.Whole(image.value) ? usage.Producer(image) : -1;
    return index >= 0 ? &graph.ops[index] : nullptr;
  };
  for (Op& op : graph.ops) {
    auto* convolution = std::get_if<Convolution>(&op.primitive);
    if (convolution == nullptr || convolution->window.mirrored()) continue;
    // A quantised image is read through the maps that take its zero point away.
    Expression source = op.inputs[MatMul::kSource];
    const Op* producer = producer_of(source);
    for (; producer != nullptr && producer->widens; producer = producer_of(source))
      source = source.Substitute(0, producer->epilogue);

    const Pad* pad = producer != nullptr ? producer->As<Pad>() : nullptr;
    if (pad == nullptr || !producer->epilogue.Is(Opcode::kResult)) continue;
    const Expression& unpadded = producer->inputs[Pad::kSource];
    const std::optional<Window> window = Unpadded(*convolution, *pad);
    if (!window || !HasContiguousRows(unpadded, convolution->in_channels)) continue;
    if (window->mirrored()
            ? mirrored_too && !convolution->window.padded() && MirrorsCheaply(*convolution)
            : IsZero(source.Substitute(0, producer->inputs[Pad::kFill])) &&
                  AreKnownToBeFinite(graph, usage, op.inputs[MatMul::kWeights])) {
      convolution->window = *window;
      op.inputs[MatMul::kSource] = source.Substitute(0, unpadded);
      MergeOrigins(op, *producer);
    }
  }
}

}  // namespace litegpu
