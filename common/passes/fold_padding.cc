#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/passes/passes.h"
#include "common/passes/usage.h"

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

}  // namespace

void FoldPadding(Graph& graph) {
  const Usage usage(graph);
  for (Op& op : graph.ops) {
    auto* convolution = std::get_if<Convolution>(&op.primitive);
    if (convolution == nullptr || !op.inputs[0].Is(Opcode::kLoad)) continue;
    const Operand image = op.inputs[0].operands()[0];
    const int index = usage.Producer(image);
    if (index < 0 || image != graph.Whole(image.value)) continue;

    const Op& producer = graph.ops[index];
    const Pad* pad = producer.As<Pad>();
    if (pad == nullptr || pad->mode != PadMode::kConstant || !producer.epilogue.Is(Opcode::kResult))
      continue;
    const Expression& fill = producer.inputs[1];
    if (!fill.Is(Opcode::kLiteral) || fill.terms()[0].literal != Number{}) continue;
    if (!HasContiguousRows(producer.inputs[0], convolution->in_channels)) continue;
    const std::optional<Window> window = Unpadded(*convolution, *pad);
    if (window && AreKnownToBeFinite(graph, usage, op.inputs[MatMul::kWeights])) {
      convolution->window = *window;
      op.inputs[0] = producer.inputs[0];
      MergeOrigins(op, producer);
    }
  }
}

}  // namespace litegpu
